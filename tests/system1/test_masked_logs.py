import pytest

from muxdesk.base.secrets.masker import Masker
from muxdesk.system1.output import Output
from muxdesk.system1.stretch import Stretch
from tests.support.made_up_secrets import github_token, leaks, noise, pem, web_token

BLOCK = 512 * 1024


@pytest.mark.parametrize(
    ("text", "secrets"),
    [
        ("\n".join(pem()), pem()[1:-1]),
        (f"token {github_token()}\n{'long ' * 400}", [github_token()]),
        (f"{'x' * 1600}={web_token(2000)}", [web_token(2000)]),
        (f"- name: DB_PASSWORD\n{' ' * 40}value: {noise(20)}\nnext", [noise(20)]),
    ],
    ids=["key", "short line", "long line", "pair"],
)
def test_no_row_of_a_large_log_holds_part_of_a_secret_that_lies_across_two_blocks(
    tmp_path, text, secrets
):
    path = tmp_path / "log"
    path.write_text(("." * 999 + "\n") * (BLOCK // 1000) + "." * (BLOCK % 1000 - 21) + "\n" + text)
    stretch = Stretch(Output(path, "", "make", 1), masker=Masker())
    rows = b"".join(block.text for block in stretch.blocks()).decode()[BLOCK - 2000 :]
    assert "[masked:" in rows
    assert not [secret for secret in secrets if leaks(secret, rows)]
    assert stretch.total_lines == path.read_text().count("\n") + 1
