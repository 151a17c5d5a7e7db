"""Keeps what a release had importable at its old path."""

from __future__ import annotations

import sys

# Every start of muxdesk and of its keeper runs this file, so it imports nothing until it is used.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

# Paths are below `muxdesk`.
MODULES = {
    "providers.wire.json_values": "providers.json_values",
    "service.calls": "service.turn.calls",
    "service.chat": "service.api.chat",
    "service.compactor": "service.compaction.compact",
    "service.config": "service.api.config",
    "service.context": "service.api.context",
    "service.first_run": "service.api.first_run",
    "service.instructions": "workplace.instructions",
    "service.jobs": "service.api.jobs",
    "service.reply": "service.turn.reply",
    "service.session_options": "service.api.session_options",
    "service.sessions": "service.api.sessions",
    "service.summarizer": "service.compaction.summary",
    "service.titles": "service.api.titles",
    "service.tour": "providers.tour",
    "service.workspace": "service.api.workspace",
    "shell.log_access": "logs.access",
    "shell.log_reader": "logs.reader",
    "shell.log_search": "logs.search",
    "shell.script": "shell.orders",
    "storage.settings_edit": "storage.settings.edit",
    "storage.settings_schema": "storage.settings.schema",
    "storage.settings_values": "storage.settings.values",
    "storage.settings_file": "storage.settings.file",
    "system1.deliberate": "system1.kinds.purposes",
    "tools.files.disk": "workplace.disk",
    "tools.files.history": "workplace.review.summary",
    "tools.files.journal": "workplace.checkpoints.ledger",
    "tools.files.tools": "tools.registry",
    "tools.files.lines": "workplace.lines",
}
# Names that were changed, or did not go where their module went.
NAMES = {
    "service.compaction.Compactions": "service.api.compactions.Compactions",
    "service.turn.run_turn": "service.turn.loop.run_turn",
    "service.workspace.ConfiguredServer": "service.api.mcp_servers.ConfiguredServer",
    "tools.files.journal.Journal": "workplace.checkpoints.ledger.FileLedger",
}
_ROOT = "muxdesk."


def former_names(module: str) -> Callable[[str], Any]:
    """A `__getattr__` for a module, which finds the names that it once had."""

    def find(name: str) -> Any:
        path = NAMES.get(f"{module.removeprefix(_ROOT)}.{name}")
        if path is None:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        home, _, new_name = path.rpartition(".")
        return getattr(_load(home), new_name)

    return find


def _load(module: str) -> ModuleType:
    from importlib import import_module

    return import_module(_ROOT + module)


class MovedModules:
    """Python asks it last, so only for a module that has no file."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        from importlib.machinery import ModuleSpec

        is_moved = name.startswith(_ROOT) and name.removeprefix(_ROOT) in MODULES
        return ModuleSpec(name, self) if is_moved else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, old: ModuleType) -> None:
        new = _load(MODULES[old.__name__.removeprefix(_ROOT)])
        for path in NAMES:
            module, _, name = (_ROOT + path).rpartition(".")
            if module == old.__name__:
                setattr(new, name, former_names(module)(name))
        # One module under both names, so that its classes and state are shared.
        sys.modules[old.__name__] = new
