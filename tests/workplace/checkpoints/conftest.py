import pytest

from tests.support.checkpointed import LINES, Chat
from tests.support.repositories import write


@pytest.fixture
def chat(home, tmp_path):
    """In a folder that is no repository."""
    write(tmp_path, {"a": LINES, "src/b": LINES.upper()})
    return Chat(home, tmp_path)
