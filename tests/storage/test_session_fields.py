"""A field that is added to `Session` and nowhere else."""

import re

from tests.support.patched_package import copy_package, run_with
from tests.support.sample_session import new_session

NEW_FIELDS = """
    colour: str = "grey"
    spot: Spot | None = None
    limits: tuple[tuple[str, float], ...] = ()
    secret: bool = field(default=False, metadata=NOT_FORKED | NOT_IMPORTED)
"""
USE = """
    import sqlite3, sys
    from dataclasses import replace
    from muxdesk.base.home import Home
    from muxdesk.conversation.messages import Message
    from muxdesk.conversation.sessions import Session, Spot
    from muxdesk.storage.exchange.json_export import export_json
    from muxdesk.storage.exchange.json_import import import_json
    from muxdesk.storage.store import Store

    home = Home.from_environment()
    store = Store(home)
    assert store.session("ses_before").colour == "grey"
    store.add_session(Session("a:b", id="ses_1", colour="red \\ud83d", secret=True))
    store.append("ses_1", message := Message("user", turn_id="msg_turn"))
    store.update_session("ses_1", spot=Spot(("a", "b")), limits=(("cost", 1.5),))

    def new_fields(session):
        return session.colour, session.spot, session.limits, session.secret

    kept = "red \\ud83d", Spot(("a", "b")), (("cost", 1.5),)
    assert new_fields(store.sessions()[0]) == (*kept, True)
    assert "pydantic" not in sys.modules
    fork = store.fork("ses_1", message.id)
    assert new_fields(store.session(fork.id)) == (*kept, False)
    with open(home.data / "out.json", "wb") as out:
        export_json(store, home, "ses_1", out)
    imported = import_json(store, home, home.data / "out.json")
    assert new_fields(store.session(imported.id)) == (*kept, False)
    assert store.branch(fork.id) == store.branch(imported.id) == [message]

    store.close()
    (home.data / "muxdesk.db.is-damaged").touch()
    assert new_fields(Store(home).session("ses_1")) == (*kept, True)
"""


def test_it_is_stored_forked_exported_imported_and_rescued(store, tmp_path):
    new_session(store, id="ses_before")
    store.close()
    package = copy_package(tmp_path)
    module = package / "conversation/sessions.py"
    spot = "@record\nclass Spot:\n    names: tuple[str, ...]\n\n\n"
    pattern = r"(?s)(@record\nclass Session:.*?)\n\n\n"
    module.write_text(re.sub(pattern, rf"{spot}\1{NEW_FIELDS}\n\n", module.read_text(), count=1))
    run_with(package, USE)
