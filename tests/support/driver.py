"""Drives a real service as a user would, and keeps its events."""

import asyncio

from muxdesk.base.resources import prompt
from muxdesk.conversation import events
from muxdesk.conversation.parts import Text

CLAUDE = "anthropic:claude-opus-5-5"
GPT = "openai:gpt-6-luna"
DEEPSEEK = "deepseek:deepseek-v4-flash"
GEMINI = "gemini:gemini-3-pro"
ONE_PER_PROTOCOL = (CLAUDE, GPT, DEEPSEEK)


def is_summary_request(request):
    return request.system == prompt("compaction")


async def until(condition, timeout=60):
    async with asyncio.timeout(timeout):
        while not (value := condition()):
            await asyncio.sleep(0.002)
    return value


class Driver:
    def __init__(self, home, folder):
        self.home = home
        self.folder = folder
        self.events = []
        self.service = None

    @classmethod
    async def start(cls, home, folder):
        driver = cls(home, folder)
        await driver.restart()
        return driver

    async def restart(self):
        from muxdesk.service.service import Service

        if self.service is not None:
            await self.service.close()
        self.service = Service(self.home)
        self.service.events.subscribe(self.events.append)
        await self.service.start()

    def set(self, key, value):
        self.service.core.change_setting(key, value)

    def set_window(self, model, tokens):
        self.home.model_overrides.write_text(
            f'[[model]]\nmatch = "{model}"\ncontext_window = {tokens}\n'
        )
        self.service.core.settings_changed()
        return tokens

    async def session(self, model=CLAUDE, **options):
        options = {"access": "full", "folder": self.folder, **options}
        return (await self.service.sessions.create(model=model, **options)).id

    async def begin(self, session_id, text="Hello"):
        self.events.clear()
        await self.service.chat.send(session_id, [Text(text)])

    async def say(self, session_id, text="Hello"):
        """Runs a whole turn and returns its TurnEnded."""
        await self.begin(session_id, text)
        return await self.ended(session_id)

    async def ended(self, session_id):
        await self.service.chat.wait(session_id)
        return [e for e in self.seen(events.TurnEnded) if e.session_id == session_id][-1]

    async def switch(self, session_id, model):
        await self.service.sessions.update(session_id, model=model)

    async def diffs(self, session_id, scope="chat"):
        """By the file's name."""
        changes = self.service.changes
        review = await changes.review(session_id, scope)
        return {d.entry.name: d for d in await changes.diffs(session_id, review, review.entries)}

    async def undo(self, session_id):
        """As `muxdesk undo` does, without flags."""
        changes = self.service.changes
        preview = await changes.preview(session_id, await changes.last_turn(session_id))
        return await changes.undo(session_id, preview.only(preview.certain))

    def seen(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    async def next(self, kind, where=lambda event: True):
        return await until(lambda: next(filter(where, self.seen(kind)), None))

    def branch(self, session_id):
        return self.service.core.store.branch(session_id)

    def results(self, session_id):
        return [result for message in self.branch(session_id) for result in message.results]
