"""The server as tests see it: its script, its record and its settings."""

import socket
import threading
import traceback
from collections import deque
from http.server import ThreadingHTTPServer

from muxdesk.conversation.models import ProviderConfig
from tests.support.strict_server import (
    anthropic_rules,
    anthropic_stream,
    chat_rules,
    chat_stream,
    faults,
    ollama,
    responses_rules,
    responses_stream,
)
from tests.support.strict_server.listings import PULL_EVENTS, default_listings
from tests.support.strict_server.received import RejectedError, require
from tests.support.strict_server.script import Answer, Frame, Think
from tests.support.strict_server.transport import Handler

# One model for each protocol. All three can think and can stop thinking.
MODELS = {
    "anthropic": "anthropic:claude-haiku-5-5",
    "responses": "openai:gpt-6-luna",
    "chat": "deepseek:deepseek-v4-flash",
}
PROTOCOLS = {
    "anthropic": (anthropic_rules.check, anthropic_stream.frames),
    "responses": (responses_rules.check, responses_stream.frames),
    "chat": (chat_rules.check, chat_stream.frames),
    "ollama": (ollama.check, ollama.frames),
}
_RESERVE_THE_ANSWER = ("vllm", "openrouter", "deepseek")


class _Listener(ThreadingHTTPServer):
    request_queue_size = 128

    def server_bind(self):
        # The standard one looks up the host's name, which can take seconds.
        self.socket.bind(self.server_address)
        self.server_address = self.socket.getsockname()

    def handle_error(self, request, client_address):
        self.owner.rejections.append(f"the server failed: {traceback.format_exc()}")


class StrictServer:
    """`/v1/…` is OpenAI or Anthropic, and `/NAME/v1/…` is the compatible server of that name."""

    def __init__(self, port=0):
        self.requests = []
        self.rejections = []
        # Requests that did not fit `context_window`. They are not among the rejections.
        self.overflows = []
        # In tokens of four bytes. None is no limit.
        self.context_window = None
        self.required_key = None
        # Foundry and Azure read the key from a header of their own.
        self.key_header = "authorization"
        # What a local server's own API adds to its answer, by path.
        self.native = {}
        # The path and query of every request that is not for a reply.
        self.lookups = []
        # None is a proxy before Ollama that passes /v1 alone.
        self.ollama = ollama.Runner()
        self.listings = default_listings()
        # Clients that went away while their stream was held.
        self.hang_ups = 0
        self.connections = 0
        # As llama.cpp does, just as the next request arrives.
        self.drops_kept_connections = False
        # What Ollama reports during a pull. The model is listed if the last line is a success.
        self.pull_events = PULL_EVENTS
        self.closed = False
        self._queue = deque()
        self._responder = None
        self._cache = {}
        self._thinkers = {}
        self._listener = _Listener(("127.0.0.1", port), Handler)
        self._listener.owner = self
        self.url = f"http://127.0.0.1:{self._listener.server_address[1]}"
        self._thread = threading.Thread(target=self._serve, name="strict-server", daemon=True)
        self._thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def close(self):
        if not self.closed:
            self.closed = True
            with socket.socket() as waker:
                waker.connect_ex(self._listener.server_address)
            self._thread.join()
            self._listener.server_close()

    def providers(self):
        return {
            name: ProviderConfig(
                base_url=self.url if name in ("anthropic", "openai") else f"{self.url}/{name}/v1"
            )
            for name in default_listings()
        }

    def write_settings(self, home, extra=""):
        """`extra` is TOML. It comes first, so it may hold top-level keys."""
        tables = [extra, "[network]\nretry_delay_secs = 0.01"]
        for name, config in self.providers().items():
            tables.append(f'[providers.{name}]\nbase_url = "{config.base_url}"')
        home.config.mkdir(parents=True, exist_ok=True)
        home.settings_file.write_text("\n\n".join(tables).lstrip() + "\n")

    def script(self, *answers):
        self._queue.extend(answers)

    def respond_with(self, responder):
        """It is asked first, on a server thread. None falls to the script, then to "ok"."""
        self._responder = responder

    def take_rejections(self):
        """For a test that expects some. What is left fails the test."""
        taken, self.rejections[:] = list(self.rejections), []
        return taken

    def reset(self):
        """Forgets the script and the record, for the next sequence of a long run."""
        kept = (self.requests, self.rejections, self.overflows, self.lookups)
        for each in (*kept, self._queue, self._cache, self._thinkers):
            each.clear()

    def answer(self, received):
        """The answer and its frames. Raises HttpError for a request that gets none."""
        check, frames = PROTOCOLS[received.protocol]
        try:
            self._admit(received, check)
        finally:
            self.requests.append(received)
        answer = self._next_answer(received)
        received.cached_tokens = min(self._cached(received), answer.input_tokens or received.tokens)
        if received.protocol in ("chat", "ollama"):
            thought = "".join(
                b.text for b in answer.content if isinstance(b, Think) and not b.redacted
            )
            self._thinkers.setdefault(thought, set()).add(received.model_id)
        if answer.events is not None:
            return answer, [Frame(event, content=True) for event in answer.events]
        return answer, list(frames(received, answer))

    def pull(self, model):
        if self.pull_events[-1] == {"status": "success"}:
            self.listings["ollama"].append({"id": model})
        return self.pull_events

    def check_key(self, received):
        given = received.headers.get(self.key_header, "").removeprefix("Bearer ")
        if self.required_key not in (None, given):
            raise faults.unauthorized(received)

    def _serve(self):
        while not self.closed:
            self._listener.handle_request()

    def _admit(self, received, check):
        self.check_key(received)
        try:
            require(_is_unicode(received.text), 0, "The body is not valid JSON: lone surrogate.")
            check(received)
        except RejectedError as rejection:
            self.rejections.append(f"{received.model_id}: {rejection}")
            raise faults.error(received, 400, rejection.message, rejection.code) from None
        if received.protocol in ("chat", "ollama"):
            self._trace_plain_reasoning(received)
        window = self.context_window
        if received.protocol == "ollama":
            window = self.ollama.load(received.body)
        reserved = received.max_tokens if received.provider in _RESERVE_THE_ANSWER else 0
        if window and received.tokens + (reserved or 0) > window:
            self.overflows.append(received)
            # Unless told not to, Ollama cuts the prompt and says nothing.
            if received.provider != "ollama" or received.body.get("truncate") is False:
                raise faults.overflow(received, window)

    def _trace_plain_reasoning(self, received):
        for _, block in received.items:
            if thought := block.get("reasoning_content") or block.get("reasoning"):
                thinkers = self._thinkers.get(thought, {"unknown"})
                received.reasoning_from |= (thinkers & {received.model_id}) or thinkers

    def _next_answer(self, received):
        if self._responder and (answer := self._responder(received)):
            return answer
        try:
            return self._queue.popleft()
        except IndexError:
            return Answer("ok")

    def _cached(self, received):
        """The size of the longest earlier request that this one extends."""
        is_claude = received.protocol == "anthropic" or "claude" in received.model
        if is_claude and received.protocol != "responses" and not received.marks_cache:
            return 0
        prefixes = received.prefixes(reasoning=True)
        cached = max(self._cache.get(prefix, 0) for prefix in prefixes)
        self._cache[prefixes[-1]] = received.tokens
        return cached


def _is_unicode(text):
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True
