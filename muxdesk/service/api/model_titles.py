"""Has a cheap model put a better title in place of a chat's first. Only a client asks for it."""

import asyncio
import re
from contextlib import aclosing, suppress
from dataclasses import replace

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.resources import prompt
from muxdesk.base.secrets.masks import MASK
from muxdesk.conversation.messages import Message
from muxdesk.conversation.models import split_model
from muxdesk.conversation.parts import Text
from muxdesk.conversation.projection import project
from muxdesk.conversation.requests import Reply
from muxdesk.conversation.sessions import Session
from muxdesk.conversation.thinking import clamp_level
from muxdesk.service.core import Core
from muxdesk.shell.environment import user_start_up

_REQUEST_CHARS, _MAX_TITLE_CHARS = 2000, 60
# A message this short is its own best title.
_SHORT_CHARS = 28
# With room for a model that always reasons.
_REPLY_TOKENS = 1000
_PATIENCE_SECS = 30


class ModelTitles:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._asked: set[str] = set()

    async def write(self, session_id: str) -> None:
        """Once for each chat. Whatever goes wrong, the chat keeps the title that it has."""
        if session_id in self._asked:
            return
        self._asked.add(session_id)
        store, title = self._core.store, ""
        with suppress(MuxdeskError, TimeoutError):
            if (session := store.session(session_id)).title_is_draft:
                title = await asyncio.wait_for(self._ask(session), _PATIENCE_SECS)
        with suppress(MuxdeskError):
            # The user may have renamed it meanwhile.
            if title and store.session(session_id).title_is_draft:
                self._core.journal.update(session_id, title=title, title_is_draft=False)

    def _model_for(self, session: Session) -> str | None:
        choice, gateway = self._core.settings.appearance.titles, self._core.gateway
        facts = self._core.facts(session.model)
        if choice == "local" or facts.scripted or "requests" in facts.lacks:
            return None
        provider = split_model(session.model)[0]
        # A gateway or a server of the user's may not have that model, or expect the request.
        is_wanted = choice == "model" or gateway.is_vendors_own(provider)
        return gateway.cheap_model(provider) if is_wanted else None

    async def _ask(self, session: Session) -> str:
        core = self._core
        await core.shell_variables.wait()
        if session.parent_id or not (model := self._model_for(session)):
            return ""
        history = core.journal.history(session.id)
        asked = [each.text for each in history if each.role == "user"]
        # A chat that is well under way is known by the title that it has.
        if len(asked) != 1 or history[0].depth or len(asked[0]) <= _SHORT_CHARS:
            return ""
        # A secret that the user's shell exports must be known before anything is sent.
        await user_start_up()
        masker, facts = core.masker(session.id), core.facts(model)
        text = MASK.sub("[secret]", masker.mask(asked[0]))[:_REQUEST_CHARS]
        question = Message("user", (Text(f"<request>\n{text}\n</request>"),))
        thinking = clamp_level("off", facts.levels)
        request = project([question], facts, system=prompt("title"), thinking=thinking)
        request = replace(request, max_output_tokens=_REPLY_TOKENS)
        async with aclosing(core.stream(request, session.id, "main")) as stream:
            replies = [item async for item in stream if isinstance(item, Reply)]
        title = re.sub(r"^title:", "", replies[-1].text.strip(), flags=re.IGNORECASE)
        title = title.strip(' #*`"“”').removesuffix(".")
        is_title = replies[-1].stop == "end" and title.isprintable()
        return title if is_title and len(title) <= _MAX_TITLE_CHARS else ""
