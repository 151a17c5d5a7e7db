"""A process that chats for ever and reports what it has been told is safe, until it is killed."""

import asyncio
import os
import random
import time

from muxdesk.base.home import Home
from muxdesk.conversation import events
from muxdesk.conversation.parts import Text
from muxdesk.service.service import Service

# What a fork server loads once, so that each victim starts at once.
PRELOAD = [__name__, "anthropic", "openai", "genai_prices", "muxdesk.tools.toolbox"]
PROMPTS = (
    "words: 400",
    "say: Short.",
    "run: seq 20000",
    "run: for i in $(seq 60); do echo line $i; sleep 0.01; done",
    "run: trap '' TERM; setsid sleep 600 & sleep 600 & echo started",
)


def chat_for_ever(environment, session_id, seed, prompts, pipe):
    os.environ.clear()
    os.environ.update(environment)
    asyncio.run(_chat(session_id, random.Random(seed), prompts, pipe))


async def _chat(session_id, dice, prompts, pipe):
    service = Service(Home.from_environment())

    def report(event):
        if isinstance(event, events.SessionEvent):
            pipe.send((time.monotonic(), event))

    service.events.subscribe(report)
    while True:
        await service.chat.send(session_id, [Text(dice.choice(prompts))])
        await service.chat.wait(session_id)
        if dice.random() < 0.15:
            await service.compaction.compact(session_id)
