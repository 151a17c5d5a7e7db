import pytest

from tests.support.driver import DEEPSEEK


@pytest.mark.parametrize(("key", "said"), [("model", "cannot search"), ("searxng_url", "HTTP 404")])
def test_a_search_service_that_cannot_work_fails(muxdesk, server, home, key, said):
    value = DEEPSEEK if key == "model" else server.url
    home.settings_file.write_text(f"search.{key} = {value!r}")
    result = muxdesk("doctor")
    assert result.code == 1 and "FAIL  Web search" in result.out and said in result.out
