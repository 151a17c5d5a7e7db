async def test_read_log_finds_a_line_that_only_looks_the_same_and_names_the_character(shell):
    log_id = (await shell.bash("printf 'ok\\nerror: ‘x’ undeclared\\n'")).log_id
    found = await shell.call("read_log", log_id=log_id, pattern="'x' undeclared")
    assert "U+2018 LEFT SINGLE QUOTATION MARK" in found.content
    assert "\n2| error: ‘x’ undeclared\n" in found.content
    missed = await shell.call("read_log", log_id=log_id, pattern="'y' undeclared")
    assert missed.content.startswith("[0 matching")


async def test_a_command_that_misses_a_look_alike_file_is_told_the_character(shell):
    (shell.folder / "9.41\u202fAM.png").touch()
    assert "U+202F NARROW NO-BREAK SPACE" in (await shell.bash("ls '9.41 AM.png'")).content
    assert "on disk" not in (await shell.bash("ls '9.42 AM.png'")).content
