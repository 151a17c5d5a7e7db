"""A login shell that has not been asked yet, as when the app starts from a launcher."""

import os
from pathlib import Path
from unittest import mock

import pytest


@pytest.fixture
def bashrc(monkeypatch):
    from muxdesk.base import user_environment
    from muxdesk.shell import start_up

    monkeypatch.setattr(start_up, "_answers", {})
    monkeypatch.setattr(start_up, "TIMEOUT_SECS", 100)
    monkeypatch.setattr(user_environment, "_from_shell", {})
    monkeypatch.setattr(user_environment, "_from_projects", frozenset())
    monkeypatch.setenv("SHELL", "/bin/bash")
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    # Undoes what the app adopts.
    with mock.patch.dict(os.environ):
        yield Path.home() / ".bashrc"
