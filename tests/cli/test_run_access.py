import pytest

from tests.support.strict_server import Answer, Call

TOUCH = Call("bash", {"script": "touch made"})


@pytest.fixture(autouse=True)
def providers(server, home):
    server.write_settings(home, 'model = "openai:gpt-6-luna"')


def test_approving_all_changes_nothing_in_plan_mode_until_the_mode_is_changed(
    muxdesk, server, store, tmp_path
):
    write = Call("file_write", {"path": "made", "content": "x"})
    server.script(Answer(calls=[write, TOUCH]), Answer("# Plan\n1. Make it."))
    planned = muxdesk("run", "make it", "--access", "Plan", "--approve", "all", "--cwd", tmp_path)
    session = store.sessions()[0].id
    assert (planned.code, planned.out) == (0, "# Plan\n1. Make it.\n")
    assert f"--session {session} --access" in planned.err
    assert not (tmp_path / "made").exists()
    server.script(Answer(calls=[TOUCH]), Answer("Done."))
    assert muxdesk("run", "go", "--session", session, "--access", "full").code == 0
    assert (tmp_path / "made").exists()


def test_chat_access_offers_no_tools_and_an_unknown_mode_lists_the_real_ones(muxdesk, server):
    assert muxdesk("run", "hi", "--access", "chat").code == 0
    assert server.requests[0].tools == []
    refused = muxdesk("run", "hi", "--access", "auto")
    assert refused.code == 2 and "sandbox" in refused.err
