import pytest

from tests.support.driver import DEEPSEEK, GPT


@pytest.mark.parametrize(("model", "said"), [(DEEPSEEK, "cannot"), (GPT, "no key"), ("", "404")])
def test_a_search_service_that_cannot_work_fails(muxdesk, server, home, model, said):
    chosen = f"model = {model!r}" if model else f"searxng_url = {server.url!r}"
    home.settings_file.write_text(f"search.{chosen}")
    result = muxdesk("doctor")
    assert result.code == 1 and said in result.out.partition("FAIL  Web search")[2]
