"""The HTTP side: routing, and writing a stream at a pace, up to a gate or into a fault."""

import json
import re
import select
import socket
import struct
import time
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, urlsplit

from tests.support.strict_server import faults, listings
from tests.support.strict_server.received import Received
from tests.support.strict_server.script import Frame, HttpError

_PROTOCOLS = {
    "v1/messages": "anthropic",
    "v1/responses": "responses",
    "v1/chat/completions": "chat",
    "api/chat": "ollama",
}
_ROUTE = re.compile(r"/(?:(?!v1/|api/)([\w-]+)/)?(.*)")
_POLL_SECS = 0.02


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    was_used = False

    def log_message(self, *arguments):
        pass

    def handle(self):
        self.server.owner.connections += 1
        try:
            super().handle()
        except OSError:
            # A client may hang up at any moment: that is what Stop does.
            self.close_connection = True

    def do_GET(self):
        self._route({})

    def do_POST(self):
        length = int(self.headers.get("content-length", 0))
        data = self.rfile.read(length)
        if len(data) == length:
            self._route(json.loads(data))

    def _route(self, body):
        owner, url = self.server.owner, urlsplit(self.path)
        provider, path = _ROUTE.fullmatch(url.path).groups()
        if owner.closed or (self.was_used and owner.drops_kept_connections):
            raise ConnectionResetError
        self.was_used = True
        headers = {name.lower(): value for name, value in self.headers.items()}
        claude = "anthropic-version" in headers
        provider = provider or ("anthropic" if claude else "openai")
        protocol = _PROTOCOLS.get(path, "anthropic" if claude else "chat")
        received = Received(provider, protocol, body, headers)
        models, window = owner.listings.get(provider, []), owner.context_window
        try:
            runner = owner.ollama if provider == "ollama" else None
            if path in _PROTOCOLS and (runner or protocol != "ollama"):
                self._stream(received, *owner.answer(received))
                return
            owner.check_key(received)
            owner.lookups.append((path, dict(parse_qsl(url.query))))
            if path == "v1/models" and models is not listings.ABSENT:
                self._send(200, listings.page(provider, models, dict(parse_qsl(url.query)), window))
            elif runner and (found := runner.answer(path, body)):
                self._send(200, found | owner.native.get(path, {}))
            elif path == "api/pull":
                lines = "".join(f"{json.dumps(event)}\n" for event in owner.pull(body["model"]))
                self._send(200, lines, {"content-type": "application/x-ndjson"})
            elif found := listings.native(provider, path, models, window):
                self._send(200, found | owner.native.get(path, {}))
            else:
                self._send(404, {"error": {"message": "Not Found"}})
        except HttpError as error:
            self._send(error.status, error.body, error.headers)

    def _send(self, status, body, headers=None):
        is_page = isinstance(body, str)
        data = (body if is_page else json.dumps(body)).encode()
        kind = {"content-type": "text/html" if is_page else "application/json"}
        self._start(status, kind | {"content-length": len(data)} | (headers or {}))
        self.wfile.write(data)

    def _start(self, status, headers):
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def _stream(self, received, answer, frames):
        gate, protocol = answer.gate, received.protocol
        if gate and gate.after == 0:
            self._hold(gate)
        if answer.error:
            raise answer.error
        if answer.fault and answer.fault not in faults.MID_STREAM:
            raise faults.in_place_of_stream(received, answer)
        kind = "application/x-ndjson" if protocol == "ollama" else "text/event-stream"
        self._start(200, {"content-type": kind, "transfer-encoding": "chunked"})
        pieces = [index for index, frame in enumerate(frames) if frame.content] or [0]
        if answer.fault:
            frames = frames[: pieces[(len(pieces) - 1) // 2] + 1]
        held_after = pieces[min(gate.after, len(pieces)) - 1] if gate and gate.after else None
        pending, due = [], time.monotonic()
        for index, frame in enumerate(frames):
            pending.append(_encode(frame, protocol))
            if index == held_after:
                self._flush(pending)
                self._hold(gate)
                due = time.monotonic()
            elif answer.pace and frame.content:
                self._flush(pending)
                due += answer.pace
                time.sleep(max(0, due - time.monotonic()))
        self._end(answer.fault, received.protocol, pending)

    def _end(self, fault, protocol, pending):
        if fault == "overloaded":
            pending.append(_encode(faults.overloaded(protocol), protocol))
        elif fault == "malformed" and protocol == "ollama":
            pending.append(b'{"message": {"conte\n')
        elif fault == "malformed":
            pending.append(b'event: content_block_delta\ndata: {"type": "content_bl\n\n')
        elif fault in ("stall", "reset"):
            self._flush(pending)
            while fault == "stall":
                self._pause()
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.connection.close()
            self.close_connection = True
            return
        self._flush(pending, b"0\r\n\r\n")

    def _flush(self, pending, ending=b""):
        data = b"".join(pending)
        pending.clear()
        self.wfile.write((b"%x\r\n%b\r\n" % (len(data), data) if data else b"") + ending)

    def _hold(self, gate):
        gate.reached.set()
        while not gate.opened.wait(_POLL_SECS):
            self._pause(0)

    def _pause(self, seconds=_POLL_SECS):
        # A client sends nothing during a response, so a readable socket is a closed one.
        if select.select([self.connection], [], [], seconds)[0] or self.server.owner.closed:
            self.server.owner.hang_ups += 1
            raise ConnectionResetError


def _encode(frame: Frame, protocol):
    if protocol == "ollama":
        return f"{json.dumps(frame.data, ensure_ascii=False)}\n".encode(errors="backslashreplace")
    if isinstance(frame.data, str):
        return f"data: {frame.data}\n\n".encode()
    name = f"event: {frame.data.get('type')}\n" if protocol != "chat" else ""
    return f"{name}data: {json.dumps(frame.data)}\n\n".encode()
