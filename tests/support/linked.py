"""A client of a host, as the window is one, on an asyncio loop."""

import asyncio
import time

from muxdesk.conversation import events
from muxdesk.conversation.parts import Text
from muxdesk.protocol.client import SERVICE, Client
from muxdesk.remote.link import HostLink
from muxdesk.service.service import Service


async def until(condition, secs=60):
    deadline = time.monotonic() + secs
    while not (found := condition()):
        assert time.monotonic() < deadline, "It never happened"
        await asyncio.sleep(0.005)
    return found


class Linked:
    """`answers` has, for each kind of question, what the user says in turn."""

    def __init__(self, home, name="box", **answers):
        self.loop, self.local = asyncio.get_running_loop(), Service(home)
        self.events, self.states, self.questions, self.channels = [], [], [], []
        self.answers = {kind: list(each) for kind, each in answers.items()}
        self.client = Client(self._post, self.events.append, ("questions",))
        self.link = HostLink(
            name,
            home,
            local=lambda work: asyncio.run_coroutine_threadsafe(
                work(self.local), self.loop
            ).result(),
            ask=self._ask,
            changed=self.states.append,
            opened=lambda channel: self._post(lambda: self._open(channel)),
        )

    async def connect(self, **options):
        """Returns the state in which it comes to rest."""
        self.link.connect(**options)
        await until(lambda: self.link.state.status not in ("connecting", "installing"), 600)
        if self.link.state.status == "online":
            await until(lambda: self.client.is_connected)
        return self.link.state

    async def reaches(self, status):
        await until(lambda: self.link.state.status == status)

    def call(self, work):
        return asyncio.wrap_future(self.client.run(work, lambda _: None))

    async def chat(self, folder, model="anthropic:claude-sonnet-4-5", access="full"):
        work = SERVICE.sessions.create(model=model, folder=str(folder), access=access)
        return (await self.call(work)).id

    async def turn(self, session_id, text="Go."):
        before = len(self.seen(events.TurnEnded))
        await self.call(SERVICE.chat.send(session_id, [Text(text)]))
        return (await until(lambda: self.seen(events.TurnEnded)[before:]))[0]

    def seen(self, kind):
        return [each for each in self.events if isinstance(each, kind)]

    async def close(self, **options):
        await asyncio.to_thread(self.link.close, **options)
        await self.local.close()

    def _post(self, letter):
        if not self.loop.is_closed():
            self.loop.call_soon_threadsafe(letter)

    def _open(self, channel):
        self.channels.append(channel)
        self.client.connect(channel, lambda: None, lambda refusal: None)

    def _ask(self, question):
        self.questions.append(question)
        return next(iter(self.answers.get(question.kind) or ()), None) and (
            self.answers[question.kind].pop(0)
        )
