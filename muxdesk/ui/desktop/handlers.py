"""Keeps an exception in an event handler from reaching Qt.

PySide leaves it pending if Python is further up the stack, as under `viewportEvent`. Qt then calls
more handlers in that state, and PySide can crash in the next one.
"""

import sys
from collections.abc import Callable
from functools import wraps
from types import FunctionType
from typing import Any

from PySide6.QtCore import QObject

_HANDLERS = ("event", "eventFilter", "scrollContentsBy", "focusNextPrevChild", "paint")


def contain_errors() -> None:
    """In each of muxdesk's Qt classes, those defined later too. They go to `sys.excepthook`."""
    QObject.__init_subclass__ = classmethod(_contain)  # type: ignore[assignment,method-assign]
    classes: list[type] = [QObject]
    for each in classes:
        _contain(each)
        classes += each.__subclasses__()


def _contain(cls: type) -> None:
    for name, method in list(vars(cls).items()) if cls.__module__.startswith("muxdesk.") else ():
        is_handler = name.endswith("Event") or name in _HANDLERS
        if is_handler and isinstance(method, FunctionType) and not hasattr(method, "__wrapped__"):
            setattr(cls, name, _contained(method))


def _contained(handler: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(handler)
    def handle(*arguments: Any, **named: Any) -> Any:
        try:
            return handler(*arguments, **named)
        except Exception as error:
            sys.excepthook(type(error), error, error.__traceback__)
            # For those that say whether they took the event. The others' results are ignored.
            return False

    return handle
