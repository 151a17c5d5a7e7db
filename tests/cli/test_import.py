from tests.support import foreign_chats as foreign


def test_files_are_told_by_their_content_and_the_ids_are_printed(muxdesk, tmp_path):
    renamed = foreign.claude_chat(tmp_path).rename(tmp_path / "saved.txt")
    export = foreign.opencode_export(tmp_path)
    export.write_text(export.read_text(), encoding="utf-16")
    done = muxdesk("import", renamed, "absent.json", export)
    assert (done.code, len(done.out.split())) == (1, 2)
    assert "Imported 2 chats." in done.err and "'hologram' (1)" in done.err
    assert "absent.json. No such file" in done.err


def test_a_piped_chat_imported_with_no_model_gets_one_when_it_goes_on(
    muxdesk, spawn_muxdesk, server, home, tmp_path
):
    out, _ = spawn_muxdesk("import", "-").communicate(foreign.codex_chat(tmp_path).read_bytes())
    server.write_settings(home)
    assert muxdesk("run", "--session", out.decode().strip(), "And now?").code == 0
    assert "undefined walrus" in str(server.requests[-1].body)
