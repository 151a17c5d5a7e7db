"""The user's environment variables, also those that only their shell's start-up files export."""

import os
from collections.abc import Iterable, Mapping

_from_shell: Mapping[str, str] = {}
# Every name and value that a project's environment has had. Logs may still hold old ones.
_from_projects: frozenset[tuple[str, str]] = frozenset()


def variables() -> dict[str, str]:
    """The shell's are in it once `shell.start_up` has read them. The app's own values win."""
    return {**_from_shell, **os.environ}


def variable(name: str) -> str:
    """One of `variables`. Empty if it is not set."""
    return os.environ.get(name) or _from_shell.get(name, "")


def remember_exported(exported: Mapping[str, str]) -> None:
    global _from_shell
    _from_shell = exported


def remember_of_project(values: Mapping[str, str]) -> None:
    global _from_projects
    _from_projects = _from_projects.union(values.items())


def project_variables() -> frozenset[tuple[str, str]]:
    return _from_projects


def adopt(names: Iterable[str]) -> None:
    """Gives the process the shell's values of these, for libraries to find.

    Never all of them: the user's `QT_*`, `PYTHON*` or `XDG_*` must not steer the running app.
    """
    for name in _from_shell.keys() & set(names):
        os.environ.setdefault(name, _from_shell[name])
