"""The time that muxdesk adds to each step of a turn of `echo hi` calls.

The server answers at once from prepared bytes, and keeps connections open as real ones do. A step
is the time from one request to the next in `muxdesk run`, from this checkout or from the release.
"""

import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise
from pathlib import Path

RELEASE = "bf52e4e"
ROOT = Path(__file__).parents[2]
ROUNDS = 5
MODEL = "anthropic:claude-opus-5-5"
MODES = {"full access": ("--access", "full"), "--approve all": ("--approve", "all")}


def reply(number, last):
    call = {"type": "tool_use", "id": f"toolu_{number}", "name": "bash", "input": {}}
    block = {"type": "text", "text": ""} if last else call
    arguments = {"type": "input_json_delta", "partial_json": '{"script": "echo hi"}'}
    delta = {"type": "text_delta", "text": "Done."} if last else arguments
    usage = {"input_tokens": 1500 + 30 * number, "output_tokens": 20}
    ending = {"stop_reason": "end_turn" if last else "tool_use"}
    events = [
        {"type": "message_start", "message": {"role": "assistant", "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": ending, "usage": usage},
        {"type": "message_stop"},
    ]
    return "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events).encode()


class Instant(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.server.arrivals.append(time.perf_counter())
        body = self.server.replies.pop()
        head = f"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ncontent-length: {len(body)}"
        self.wfile.write(f"{head}\r\n\r\n".encode() + body)


async def one_turn():
    """Prints when each body began to be encoded, and when each reply began to arrive."""
    from muxdesk.base.home import Home
    from muxdesk.base.interpreter import switch_threads_often
    from muxdesk.conversation.events import ReplyDelta
    from muxdesk.conversation.parts import Text
    from muxdesk.providers import exchange
    from muxdesk.service.service import Service

    switch_threads_often()
    encoding, arriving, send = [], [], exchange._deltas

    def encode_and_send(*arguments):
        encoding.append(time.perf_counter())
        return send(*arguments)

    def on_event(event):
        if isinstance(event, ReplyDelta) and len(arriving) < len(encoding):
            arriving.append(time.perf_counter())

    exchange._deltas = encode_and_send
    service = Service(Home.from_environment())
    service.events.subscribe(on_event)
    session = await service.sessions.create(model=MODEL, access="full", folder=Path.cwd())
    await service.chat.send(session.id, [Text("Go.")])
    await service.chat.wait(session.id)
    await service.close()
    print(json.dumps([encoding, arriving]))


@contextmanager
def turn_of(steps, server, source):
    """Gives what runs Python in an empty project, against a server with that many calls ready."""
    server.replies = [reply(number, number == steps) for number in range(steps, -1, -1)]
    server.arrivals = []
    with tempfile.TemporaryDirectory() as home:
        variables = {"HOME": home, "MUXDESK_HOME": f"{home}/muxdesk", "PYTHONPATH": str(source)}
        variables |= {"ANTHROPIC_API_KEY": "none", "PATH": os.environ["PATH"]}
        variables["ANTHROPIC_BASE_URL"] = f"http://127.0.0.1:{server.server_port}"
        subprocess.run(["git", "init", "-q", f"{home}/project"], check=True)
        yield lambda *arguments: subprocess.check_output(
            [sys.executable, *arguments],
            env=variables,
            cwd=f"{home}/project",
            stderr=subprocess.DEVNULL,
        )
    assert not server.replies, f"The turn ended with {len(server.replies)} replies to go"


def step_secs(server, source, options):
    with turn_of(100, server, source) as python:
        python("-m", "muxdesk", "run", "--model", MODEL, *options, "Go.")
    # The first step loads the price list and starts the keeper.
    return statistics.mean(later - earlier for earlier, later in pairwise(server.arrivals[1:]))


def secs_less_the_body(server, steps):
    with turn_of(steps, server, ROOT) as python:
        encoding, arriving = json.loads(python(__file__, "turn"))
    return [later - earlier for earlier, later in zip(arriving, encoding[1:], strict=False)]


@contextmanager
def released_source():
    with tempfile.TemporaryDirectory() as release:
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", release], input=archive, check=True)
        yield release


def main():
    server = ThreadingHTTPServer(("127.0.0.1", 0), Instant)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with released_source() as release:
        for mode, options in MODES.items():
            rounds = [
                [step_secs(server, source, options) for source in (ROOT, release)]
                for _ in range(ROUNDS)
            ]
            now, then = (statistics.median(each) * 1000 for each in zip(*rounds, strict=True))
            print(f"A step, {mode} | {now:.1f} ms, {now / then:.2f}x {then:.1f} ms | 0.6x")
    own = secs_less_the_body(server, 1025)
    early, late = (statistics.median(own[at - 25 : at + 25]) * 1000 for at in (100, 1000))
    print(f"Step 1,000, less the body | {late:.1f} ms, {late / early:.2f}x step 100 | 1.5x")


if __name__ == "__main__":
    asyncio.run(one_turn()) if sys.argv[1:] else main()
