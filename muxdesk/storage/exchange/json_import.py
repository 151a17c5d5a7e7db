"""Reads an export into a new session, whole or not at all."""

import base64
import dataclasses
import io
import os
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any, TextIO

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.files import Encoding, sniff_unicode
from muxdesk.base.home import Home
from muxdesk.base.ids import is_id, new_id
from muxdesk.conversation.messages import Message
from muxdesk.conversation.models import normalize_model
from muxdesk.conversation.sessions import Session, copy_for
from muxdesk.storage import log_files
from muxdesk.storage.errors import explained
from muxdesk.storage.exchange import validation
from muxdesk.storage.exchange.json_stream import JsonStream
from muxdesk.storage.exchange.records import FORMAT_NAME, FORMAT_VERSION, LogChunk, UsageRecord
from muxdesk.storage.store import Store

MAX_MESSAGES = 200_000
MAX_LOGS = 100_000
MAX_RECORD_CHARS = 128_000_000
# Messages are held in memory until all of them have been checked. Logs are not.
MAX_MESSAGE_CHARS = 1_000_000_000
_NOT_AN_EXPORT = (
    "It is not a muxdesk export, nor a chat of Claude Code, Codex, opencode, ChatGPT or claude.ai. "
    "Make an export with `muxdesk export SESSION --format json`."
)


def import_json(
    store: Store, home: Home, path: Path, file: io.BufferedReader | None = None
) -> Session:
    """The session keeps its id if that is free. It asks before acting, whatever the file says.

    With `file`, `path` only names it.
    """
    try:
        with file or _opened(path) as data:
            encoding = sniff_unicode(data.peek()) or Encoding("utf-8")
            data.read(len(encoding.bom))
            return _import(store, home, io.TextIOWrapper(data, encoding.name))
    except UnicodeDecodeError as error:
        raise MuxdeskError(
            f"Cannot import {path}. It is not valid {error.encoding.upper()}, so a program may "
            "have saved it in a legacy encoding. Save it as UTF-8, or export the session again."
        ) from error
    except ValueError as error:
        raise MuxdeskError(f"Cannot import {path}. {error}") from error


def _import(store: Store, home: Home, file: TextIO) -> Session:
    with (
        closing(JsonStream(file, MAX_RECORD_CHARS)) as stream,
        explained(home.logs),
        tempfile.TemporaryDirectory(prefix=log_files.STAGING_PREFIX, dir=home.logs) as staging,
    ):
        export = _Export(Path(staging))
        export.read(stream)
        messages = validation.parents_first(export.messages)
        session = _made_safe(export.session(), messages)
        # The id names a folder, among others that are not sessions'.
        usable = is_id(session.id) and session.id.startswith("ses_")
        is_copy = usable and store.is_taken(session.id)
        if not usable or is_copy or home.session_logs(session.id).exists():
            session = dataclasses.replace(session, id=new_id("ses"))
        ledger = {each.purpose: (each.usage, each.saved_tokens) for each in export.usage}
        os.rename(staging, home.session_logs(session.id))
        try:
            store.add_whole(session, messages, ledger, is_copy=is_copy)
        except BaseException:
            log_files.remove_session(home, session.id)
            raise
    return session


def _opened(path: Path) -> io.BufferedReader:
    try:
        return open(path, "rb")
    except OSError as error:
        raise ValueError(f"{error.strerror}.") from error


def _made_safe(session: Session, messages: list[Message]) -> Session:
    for seconds in (session.created_at, session.updated_at):
        validation.check_time(seconds, "The session")
    if session.head_id is not None and all(each.id != session.head_id for each in messages):
        raise ValueError("The session's head_id names none of its messages.")
    try:
        model = session.model and normalize_model(session.model)
    except MuxdeskError as error:
        raise ValueError(f"The session's model: {error}") from error
    folder = session.folder or ""
    return dataclasses.replace(
        copy_for("import", session),
        model=model,
        head_id=session.head_id or (messages[-1].id if messages else None),
        folder=folder if os.path.isabs(folder) and os.path.isdir(folder) else None,
        access="chat" if session.access == "chat" else "ask",
    )


class _Export:
    """Takes the members in any order, because tools that reformat JSON may sort them."""

    def __init__(self, staging: Path) -> None:
        self.messages: list[Message] = []
        self.usage: list[UsageRecord] = []
        self._staging = staging
        self._header: dict[str, Any] = {}
        self._log_sizes: dict[str, int] = {}

    def read(self, stream: JsonStream) -> None:
        if (first := stream.first_character()) != "{":
            cause = f"It starts with {first!r} and not with '{{'." if first else "It is empty."
            raise ValueError(f"{cause} {_NOT_AN_EXPORT}")
        seen = set()
        for name in stream.names():
            if name in seen:
                raise ValueError(f"It has two members named {ascii(name)[:40]}.")
            seen.add(name)
            try:
                self._read_member(name, stream)
            except ValueError:
                # Other apps' files have members with these names too.
                if "format" not in self._header and name in ("messages", "usage", "logs"):
                    raise ValueError(_NOT_AN_EXPORT) from None
                raise
        if "format" not in seen:
            raise ValueError(_NOT_AN_EXPORT)
        if missing := {"version", "session", "messages"} - seen:
            raise ValueError(f'It has no "{min(missing)}".')

    def session(self) -> Session:
        return validation.typed(Session, self._header["session"], "The session")

    def _read_member(self, name: str, stream: JsonStream) -> None:
        if name == "messages":
            self._read_messages(stream)
        elif name == "logs":
            for number, plain in enumerate(stream.items(), 1):
                self._stage(validation.typed(LogChunk, plain, f"Log chunk {number}"))
        elif name == "usage":
            for plain in stream.items():
                self.usage.append(validation.typed(UsageRecord, plain, "A usage record"))
                if len({each.purpose for each in self.usage}) < len(self.usage):
                    raise ValueError(f"It has two usage records for {self.usage[-1].purpose}.")
        elif name in ("format", "version", "session"):
            self._header[name] = stream.value()
            self._check_header()
        else:
            stream.value()

    def _check_header(self) -> None:
        if self._header.get("format", FORMAT_NAME) != FORMAT_NAME:
            raise ValueError(_NOT_AN_EXPORT)
        version = self._header.get("version", FORMAT_VERSION)
        if not isinstance(version, int | float) and "format" in self._header:
            raise ValueError("Its version must be a number.")
        if "format" in self._header and version not in range(1, FORMAT_VERSION + 1):
            raise ValueError(
                f"Its version is {ascii(version)[:20]}, and this muxdesk reads exports up to "
                f"version {FORMAT_VERSION}. If a newer muxdesk wrote it, upgrade."
            )

    def _read_messages(self, stream: JsonStream) -> None:
        start = stream.position
        for number, plain in enumerate(stream.items(), 1):
            if number > MAX_MESSAGES or stream.position - start > MAX_MESSAGE_CHARS:
                raise ValueError(
                    f"It is over the limit of {MAX_MESSAGES:,} messages "
                    f"or {MAX_MESSAGE_CHARS:,} characters in them."
                )
            self.messages.append(validation.checked_message(plain, f"Message {number}"))

    def _stage(self, chunk: LogChunk) -> None:
        validation.check_id(chunk.log_id, "A log")
        if chunk.offset != self._log_sizes.setdefault(chunk.log_id, 0):
            raise ValueError(f"A chunk of log {chunk.log_id} is missing, repeated or out of order.")
        if len(self._log_sizes) > MAX_LOGS:
            raise ValueError(f"It is over the limit of {MAX_LOGS:,} logs.")
        try:
            data = (chunk.text or "").encode() + base64.b64decode(chunk.base64 or "", validate=True)
        except ValueError:
            raise ValueError(
                f"A chunk of log {chunk.log_id} is not valid text or Base64."
            ) from None
        path = self._staging / f"{chunk.log_id}.log"
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "ab") as log:
            self._log_sizes[chunk.log_id] += log.write(data)
