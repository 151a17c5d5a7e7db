"""Describes the Python interface that a release promises to keep.

Run in a checkout of the release, it prints that release's file for this folder.
"""

import importlib
import inspect
import json
import pkgutil
from dataclasses import MISSING, fields, is_dataclass

import muxdesk

PARTS = ("chat", "compaction", "config", "context", "first_run", "jobs", "sessions", "workspace")
CLASSES = (
    "base.home.Home",
    "providers.gateway.Gateway",
    "service.core.Core",
    "service.event_stream.EventStream",
    "storage.settings.Settings",
    "storage.store.Store",
    "system1.output_filter.OutputFilter",
    "tools.tool.CallContext",
    "tools.tool.Tool",
)


def find(path):
    module, _, name = path.rpartition(".")
    return getattr(importlib.import_module(f"muxdesk.{module}"), name)


def parameters(callee):
    """`name` is required, `name=` is optional, and `*` comes before those taken by name alone."""
    if is_dataclass(callee):
        optional = lambda f: f.default is not MISSING or f.default_factory is not MISSING  # noqa: E731
        return [each.name + "=" * optional(each) for each in fields(callee)]
    words = []
    for each in inspect.signature(callee).parameters.values():
        if each.kind is each.KEYWORD_ONLY and "*" not in words:
            words.append("*")
        stars = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind, "")
        words.append(stars + each.name + "=" * (each.default is not each.empty))
    return words


def describe(thing):
    """Each member's parameters. The empty name stands for the thing itself."""
    if not inspect.isclass(thing):
        return {"": " ".join(parameters(thing))}
    members = {name: getattr(thing, name) for name in dir(thing) if not name.startswith("_")}
    own = {"": thing} if not getattr(thing, "_is_protocol", False) else {}
    return {
        name: " ".join(parameters(member)) if callable(member) else ""
        for name, member in (own | members).items()
        if not inspect.ismemberdescriptor(member)
    }


def main():
    names = [each.name for each in pkgutil.walk_packages(muxdesk.__path__, "muxdesk.")]
    modules = [name.removeprefix("muxdesk.") for name in names if ".ui" not in name]
    promised = list(CLASSES)
    for module in modules:
        if module.startswith("conversation.") or module.partition("service.")[2] in (
            *PARTS,
            "service",
        ):
            promised += [
                f"{module}.{name}"
                for name, value in vars(importlib.import_module(f"muxdesk.{module}")).items()
                if callable(value) and value.__module__ == f"muxdesk.{module}" and name[0] != "_"
            ]
    interface = {path: describe(find(path)) for path in sorted(promised)}
    print(json.dumps({"modules": modules, "interface": interface}, indent=1))


if __name__ == "__main__":
    main()
