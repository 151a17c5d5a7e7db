"""Real git repositories for tests."""

import os
import shutil
import subprocess


def git(folder, *arguments):
    command = ["git", "-c", "protocol.file.allow=always", *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.rstrip("\n")


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def commit(folder, files, message="Change"):
    write(folder, files)
    git(folder, "add", "--all")
    git(folder, "commit", "-qm", message)


def make_repository(folder, files=None):
    """On the branch main, with one commit if there are files."""
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init", "-q", "--template=")
    git(folder, "symbolic-ref", "HEAD", "refs/heads/main")
    with (folder / ".git/config").open("a") as config:
        config.write("[user]\nname = Test\nemail = test@example.com\n")
    if files:
        commit(folder, files, "Start")
    return folder


def pretend_git_is(version, folder, monkeypatch):
    """The real git, under another version number."""
    script = f"""#!/bin/sh
for last; do :; done
[ "$last" = version ] && exec echo "git version {version} (Apple Git-1)"
exec {shutil.which("git")} "$@"
"""
    write(folder, {"git": script})
    (folder / "git").chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
