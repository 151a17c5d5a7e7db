"""Real git repositories for tests."""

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
    git(folder, "init", "-qb", "main", "--template=")
    with (folder / ".git/config").open("a") as config:
        config.write("[user]\nname = Test\nemail = test@example.com\n")
    if files:
        commit(folder, files, "Start")
    return folder
