from dataclasses import replace

import pytest

from muxdesk.tools.mcp.hub import McpHub


@pytest.fixture
async def hub(desk):
    hub = McpHub(desk.home, desk.events.append)
    yield hub
    await hub.close()


@pytest.fixture
def enable(desk, hub):
    """Turns these servers on for the desk, and gives it their tools under their short names."""

    async def enable(**servers):
        desk.settings = replace(desk.settings, mcp=servers)
        desk.update(mcp_servers=tuple(servers))
        tools = await hub.tools(desk.session, desk.settings)
        desk.tools = {tool.spec.name.split("__")[2]: tool for tool in tools}
        return [tool.spec for tool in tools]

    return enable
