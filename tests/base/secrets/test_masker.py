import hashlib
import json
import string
import uuid

import pytest
from hypothesis import given
from hypothesis import strategies as st

from muxdesk.base.secrets.masker import Masker
from muxdesk.base.secrets.masks import describe_masks
from tests.support.made_up_secrets import anthropic_key, github_token, leaks, noise, pem, web_token


def mask(text):
    return Masker().mask(text)


TOKENS = {
    "Anthropic key": anthropic_key(),
    "API key": "sk-" + "proj-" + noise(120),
    "GitHub token": github_token(),
    "GitLab token": "gl" + "pat-" + noise(20),
    "Google key": "AI" + "za" + noise(35),
    "AWS key id": "AK" + "IA" + noise(16, alphabet=string.ascii_uppercase),
    "Slack token": "xo" + "xb-1234567890-" + noise(24),
    "Stripe key": "sk_" + "live_" + noise(24),
    "npm token": "np" + "m_" + noise(36),
    "Hugging Face token": "h" + "f_" + noise(34),
    "JSON Web Token": web_token(),
}


@pytest.mark.parametrize("title", TOKENS)
def test_a_token_is_masked_wherever_it_stands_and_nothing_beside_it(title):
    token = TOKENS[title]
    assert describe_masks(mask(token)) == (title,)
    for form in (
        "KEY={}\n",
        '"a\\n{}"',
        "\x1b[1m{}\x1b[0m",
        "https://x:{}@h",
        "a%20{}&b",
        "鍵{}。",
    ):
        assert mask(form.format(token)) == form.format(mask(token))


def test_an_aws_secret_is_told_by_its_name():
    value = noise(40)
    for form in ("aws_secret_access_key = {}", '"SecretAccessKey": "{}"'):
        assert describe_masks(mask(form.format(value))) == ("AWS secret",)
    assert mask(f"checksum = {value}") == f"checksum = {value}"


@pytest.mark.parametrize("form", ["URL=postgres://app:{}@db:5432/app", '"redis://:{}@cache"'])
def test_a_password_in_an_address_is_masked_unless_it_is_a_stand_in(form):
    password = noise(14) + "7%21"
    assert describe_masks(mask(form.format(password))) == ("password",)
    assert not leaks(password, mask(form.format(password)))
    for stand_in in ("password", "${DB_PASSWORD_1}", "mysecretpassword", "your_password_123"):
        assert mask(form.format(stand_in)) == form.format(stand_in)


def test_two_tokens_get_two_masks_and_masking_again_changes_nothing():
    masked = mask(f"{github_token(1)} {github_token(2)} {github_token(1)}")
    first, second, third = masked.split()
    assert first == third != second
    assert mask(masked) == masked


@pytest.mark.parametrize(
    "text",
    [
        hashlib.sha256(b"").hexdigest(),
        str(uuid.UUID(int=2**100 // 7)),
        f"integrity sha512-{noise(86)}==",
        f"task-{noise(40)} disk-{noise(32)}",
        "sk-learn-is-a-library-for-machine-learning-in-python",
        "npm_config_user_agent npm_package_dependencies_typescript_eslint",
        "gh" + "p_" + "x" * 36,
        "sk-" + "ant-api03-your-key-goes-here-and-nowhere-else",
        "AK" + "IAIOSFODNN7EXAMPLE",
        f"X-Amz-Credential={TOKENS['AWS key id']}%2F",
        "\n".join(pem("CERTIFICATE")),
        "\n".join(pem("PUBLIC KEY")),
        f'if line == "{pem()[0]}":\n    readTheWholeBodyOfTheKeyFromTheFileAndDecodeIt()\n'
        f'    commit = "{hashlib.sha1(b"").hexdigest()}"\nelif line == "{pem()[-1]}": pass',
    ],
)
def test_hashes_ids_placeholders_and_code_survive(text):
    assert mask(text) == text


LAYOUTS = {
    "file": "\n".join,
    "windows": "\r\n".join,
    "json": lambda lines: json.dumps({"key": "\n".join(lines), "id": 1}),
    "one line": " ".join,
    "yaml": lambda lines: "\n".join(f"    {line}" for line in lines),
    "diff": lambda lines: "\n".join(f"+{line}" for line in lines),
    "numbered": lambda lines: "\n".join(f"keys/a.pem:{n}:{line}" for n, line in enumerate(lines)),
    "timed": lambda lines: "\n".join(f"web-1 | 2030-01-01T00:00:00Z {line}" for line in lines),
    "source": lambda lines: "\n".join(f'    "{line}\\n" +' for line in lines),
    "head": lambda lines: "\n".join(lines[:9]),
    "tail": lambda lines: "\n".join(lines[-9:]),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("size", [48, 1160, 1190])
def test_no_line_of_a_private_key_is_left(layout, size):
    lines = pem(size=size)
    text = LAYOUTS[layout](lines)
    masked = mask(text)
    assert not [line for line in lines[1:-1] if leaks(line, masked)]
    assert masked.count("\n") == text.count("\n")
    assert describe_masks(masked) == ("private key",)


def test_the_certificates_around_a_key_stay():
    certificate = "\n".join(pem("CERTIFICATE"))
    key = pem("OPENSSH PRIVATE KEY", width=70)
    masked = mask("\n".join([certificate, *key, certificate]))
    assert masked.count(certificate) == 2
    assert masked.count("[masked:") == len(key) - 2


def test_a_known_value_is_named_even_if_a_program_shortened_it():
    key = anthropic_key()
    masker = Masker({key: "ANTHROPIC_API_KEY", "pässword-1": "DB_PASSWORD"})
    assert (
        masker.mask(f"a={key} b=pässword-1")
        == "a=[masked:ANTHROPIC_API_KEY] b=[masked:DB_PASSWORD]"
    )
    assert masker.mask(f"'...{key[-23:]}'") == "'...[masked:ANTHROPIC_API_KEY]'"
    assert masker.mask(f"Keys start with {key[:13]}.") == f"Keys start with {key[:13]}."


SECRETS = [web_token(), github_token(), "pässword-" + noise(9), *pem()[1:-1]]
LOG = "\n".join(["é" * 50, f"a={SECRETS[0]},b={SECRETS[1]},c={SECRETS[2]}", *pem(), "end"]).encode()


@given(st.integers(0, len(LOG)), st.integers(0, 400))
def test_no_cut_of_a_file_shows_part_of_a_secret(start, count):
    masker = Masker({SECRETS[2]: "PASSWORD"})
    piece = masker.read(lambda at, size: LOG[at : at + size], start, start + count)
    assert piece.count(b"\n") == LOG[start : start + count].count(b"\n")
    assert not [each for each in SECRETS if leaks(each, piece.decode(errors="replace"), 7)]


def test_switched_off_it_changes_nothing():
    masker = Masker({"password-1": "PASSWORD"}, enabled=False)
    assert masker.mask(LOG.decode()) == LOG.decode()
    assert masker.read(lambda at, size: LOG[at : at + size], 90, 900) == LOG[90:900]
