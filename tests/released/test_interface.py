import importlib
import json
from pathlib import Path

import pytest

from muxdesk import moved
from tests.released.interface import describe, find

RELEASE = json.loads(Path(__file__).with_name("0.1.0.json").read_text())


def still_accepts(old, new):
    """Every call that fitted the old parameters fits the new ones, with the same meaning."""
    old, new = ([*words.split(), "*"] for words in (old, new))
    by_place = lambda words: [w.rstrip("=") for w in words[: words.index("*")]]  # noqa: E731
    required = lambda words: {w for w in words if w[0] != "*" and w[-1] != "="}  # noqa: E731
    return (
        by_place(new)[: len(by_place(old))] == by_place(old)
        and {word.rstrip("=") for word in old} <= {word.rstrip("=") for word in new}
        and required(new) <= required(old)
    )


@pytest.mark.parametrize(
    ("new", "fits"),
    [
        ("a b= c= * key= more=", True),
        ("a= b= * key=", True),
        ("a c= b= * key=", False),
        ("a b * key=", False),
        ("a b= * key= more", False),
        ("a b=", False),
    ],
)
def test_the_comparison_tells_additions_from_breaks(new, fits):
    assert still_accepts("a b= * key=", new) is fits


def test_every_released_module_imports():
    for name in RELEASE["modules"]:
        assert importlib.import_module(f"muxdesk.{name}").__name__.startswith("muxdesk.")


def test_every_released_call_still_fits():
    broken = {}
    for path, members in RELEASE["interface"].items():
        now = describe(find(path))
        for name, old in members.items():
            if name not in now or not still_accepts(old, now[name]):
                broken[path, name] = old, now.get(name)
    assert broken == {}


def test_an_old_path_gives_the_very_same_module_or_object():
    for old, new in moved.MODULES.items():
        assert importlib.import_module(f"muxdesk.{old}") is importlib.import_module(
            f"muxdesk.{new}"
        )
    for old, new in moved.NAMES.items():
        assert find(old) is find(new)


def test_what_never_existed_is_still_an_error():
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("muxdesk.service.never")
    with pytest.raises(AttributeError):
        find("service.turn.never")
