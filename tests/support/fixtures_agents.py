"""The small agent of `acp_agent.py`, set up as `agent:small`."""

import base64
import json
import struct
import sys
import zlib
from pathlib import Path

import pytest

AGENT = "agent:small"


def steps(*listed):
    """A prompt that has the agent do these."""
    return json.dumps(listed)


def png():
    """A grey square, in Base64."""
    head, rows = struct.pack(">IIB4x", 32, 32, 8), zlib.compress((b"\0" + b"\x80" * 32) * 32)
    chunks = (
        struct.pack(">I", len(each) - 4) + each + struct.pack(">I", zlib.crc32(each))
        for each in (b"IHDR" + head, b"IDAT" + rows, b"IEND")
    )
    return base64.b64encode(b"\x89PNG\r\n\x1a\n" + b"".join(chunks)).decode()


class SmallAgent:
    def __init__(self, state):
        self.state = state

    def config(self, *flags, **more):
        script = Path(__file__).with_name("acp_agent.py")
        return {"command": sys.executable, "args": [str(script), str(self.state), *flags], **more}

    def seen(self, kind):
        record = self.state / "record"
        lines = record.read_text().split("\n")[:-1] if record.exists() else []
        return [each for each in map(json.loads, lines) if each["kind"] == kind]

    @property
    def prompt(self):
        return self.seen("prompt")[-1]

    @property
    def knows(self):
        """All that the session of the last prompt holds."""
        return "\n".join(self.prompt["held"])


@pytest.fixture
def small_agent(tmp_path_factory):
    return SmallAgent(tmp_path_factory.mktemp("agent"))
