import webbrowser
from dataclasses import replace

import httpx2
import pytest

from muxdesk.storage.keys import KeyStore
from muxdesk.tools.mcp.hub import McpHub


class User:
    """Answers questions from a list. An answer may be a function that gives one later."""

    can_ask = True

    def __init__(self):
        self.answers, self.questions = [], []

    async def ask(self, question):
        self.questions.append(question)
        answer = self.answers.pop(0)
        return await answer() if callable(answer) else answer


@pytest.fixture
def user():
    return User()


@pytest.fixture(autouse=True)
def browser(monkeypatch):
    """The pages that were opened. It follows those on loopback."""
    opened = []

    def open_page(url):
        opened.append(url)
        if url.startswith("http://127.0.0.1:"):
            httpx2.get(url, follow_redirects=True, trust_env=False)

    monkeypatch.setattr(webbrowser, "open", open_page)
    return opened


@pytest.fixture
async def hub(desk):
    hub = McpHub(desk.home, desk.events.append, KeyStore())
    yield hub
    await hub.close()


@pytest.fixture
def enable(desk, hub, user):
    """Turns these servers on for the desk, and gives it their tools under their short names."""

    async def enable(**servers):
        desk.settings = replace(desk.settings, mcp=servers)
        desk.update(mcp_servers=tuple(servers))
        tools = await hub.tools(desk.session, desk.settings, user)
        desk.tools = {tool.spec.name.split("__")[2]: tool for tool in tools}
        return [tool.spec for tool in tools]

    return enable
