import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

from muxdesk.base.errors import MuxdeskError
from muxdesk.protocol.client import SERVICE
from muxdesk.remote import installer, own_copy
from muxdesk.service.link_server import refuse_to_migrate_for_others
from muxdesk.service.service import Service
from muxdesk.storage.settings.file import SettingsFile
from tests.support.linked import until
from tests.support.ssh_host import MUXDESK
from tests.support.strict_server import Answer, Call


@pytest.fixture
def root(ssh_host, home):
    SettingsFile(home).unset("hosts.box")
    return ssh_host.user_folder / own_copy.FOLDER


@pytest.fixture
def with_packages(root, ssh_host):
    """As after an earlier set-up, so that pip is not needed."""
    ssh_host.variables["PATH"] = f"{Path(sys.executable).parent}:/usr/bin:/bin"
    python = root / installer.environment_name(own_copy._packages()) / "bin" / "python"
    python.parent.mkdir(parents=True)
    python.write_text(f'#!/bin/sh\nexec {sys.executable} "$@"\n')
    python.chmod(0o700)
    (python.parents[1] / "ready").touch()


@pytest.mark.parametrize(
    ("shell", "start_up", "greeting"),
    [
        ("fish", ".config/fish/config.fish", "printf '{Welcome}\\n#7\\nno end'"),
        ("tcsh", ".cshrc", "echo -n Welcome"),
    ],
)
async def test_any_login_shell_gets_as_far_as_the_question(
    linked, ssh_host, root, shell, start_up, greeting
):
    ssh_host.shell = shutil.which(shell) or pytest.skip(f"{shell} is not installed")
    (path := ssh_host.user_folder / start_up).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"{greeting}\n")
    near = linked(install=["no"])
    assert (await near.connect()).status == "needs_you"
    assert [each.kind for each in near.questions] == ["install"] and not root.exists()


async def test_this_copy_is_installed_once_and_replaces_old_ones(
    linked, ssh_host, root, with_packages, home
):
    for old in ("0.1-a", "0.1-b"):
        (root / old / "code").mkdir(parents=True)
    (root / "env-old").mkdir()
    near = linked(install=["yes"])
    assert (await near.connect()).status == "online", near.states
    assert "installing" in [each.status for each in near.states] and ssh_host.connections == 1
    code = root / own_copy.build() / "code"
    assert str(code) in ssh_host.services()[0].cmdline() and not (code / "muxdesk/ui").exists()
    assert len(list(root.glob("0.1-*"))) == 1 and not (root / "env-old").exists()
    ssh_host.cut()
    assert await near.call(SERVICE.sessions.list()) == [] and len(near.questions) == 1

    (old,) = ssh_host.services()
    SettingsFile(home).set("hosts.box.command", MUXDESK)
    assert (await linked(replace=["yes"]).connect()).status == "online"
    await near.reaches("needs_you")
    assert old not in ssh_host.services()


async def test_a_copy_that_does_not_start_leaves_nothing(linked, root, with_packages):
    (python,) = root.glob("env-*/bin/python")
    python.write_text("#!/bin/sh\necho No module named _sqlite3; exit 1\n")
    state = await linked(install=["yes"]).connect()
    assert state.status == "failed" and "No module named _sqlite3" in state.text
    assert not (root / own_copy.build()).exists()


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("find_spec", lambda name: None, r"python3\.\d+-venv"),
        ("_NEEDED_MIB", 1 << 40, "MiB are free"),
    ],
)
def test_what_is_missing_is_named(tmp_path, monkeypatch, name, value, cause):
    monkeypatch.setattr(installer, name, value)
    with pytest.raises(installer.CannotInstallError, match=cause):
        installer._environment(tmp_path, own_copy._packages())


async def test_the_store_of_the_hosts_own_older_muxdesk_is_not_migrated(home):
    refuse_to_migrate_for_others(home)
    await Service(home).close()
    with closing(sqlite3.connect(home.database)) as database:
        database.execute("PRAGMA user_version = 1")
    with pytest.raises(MuxdeskError, match="An older muxdesk"):
        refuse_to_migrate_for_others(home)
    home.only_linked.touch()
    refuse_to_migrate_for_others(home)


@pytest.mark.slow
@pytest.mark.timeout(900)
async def test_a_whole_set_up_with_pip(linked, ssh_host, root, server):
    ssh_host.variables["PIP_NO_INDEX"] = "1"
    near = linked(install=["yes", "yes"])
    assert "must reach PyPI" in (await near.connect()).text
    assert [each.name for each in root.iterdir()] == ["lock"]

    del ssh_host.variables["PIP_NO_INDEX"]
    server.write_settings(ssh_host.home)
    server.script(Answer(calls=[Call("bash", {"script": "echo made > made.txt"})]))
    assert (await near.connect()).status == "online", near.link.state.text
    assert any(each.text.startswith("Downloading") for each in near.states)
    assert (await near.turn(await near.chat(ssh_host.user_folder))).outcome == "done"
    assert (ssh_host.user_folder / "made.txt").exists() and not list(root.rglob("PySide6"))
    await near.close()
    await until(lambda: not ssh_host.services())
