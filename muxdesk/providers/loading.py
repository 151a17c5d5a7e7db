"""Imports heavy libraries without stopping the event loop."""

import asyncio
import gc
import importlib
import threading

# Two threads that import libraries with a shared dependency can each see half of it.
_importing = threading.Lock()
_loaded: set[str] = set()


async def load(*modules: str) -> None:
    if not _loaded.issuperset(modules):
        await asyncio.to_thread(_import, modules)


def _import(modules: tuple[str, ...]) -> None:
    with _importing:
        for name in modules:
            importlib.import_module(name)
            _loaded.add(name)
        # Modules stay for good, and a collection that visited them would hold up a Stop.
        gc.freeze()
