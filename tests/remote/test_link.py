async def test_smoke(linked, ssh_host, server):
    server.write_settings(ssh_host.home)
    near = linked()
    state = await near.connect()
    assert state.status == "online", state
    chat = await near.chat(ssh_host.user_folder)
    ssh_host.cut()
    assert (await near.turn(chat)).outcome == "done"
    print(near.states)
