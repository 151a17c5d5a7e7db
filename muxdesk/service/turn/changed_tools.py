"""Offers a tool that an MCP server adds in mid-turn with the very next request."""

from dataclasses import replace

from muxdesk.conversation.events import Alert
from muxdesk.service.turn.hooks import TurnHook

_MOST_NAMED = 8


class ChangedTools(TurnHook):
    needs = "requests"

    async def before_request(self) -> None:
        turn, setup = self.turn, self.turn.setup
        if not setup.session.mcp_servers or setup.session.access == "chat":
            return
        host = turn.runtime.toolbox.kit.host
        remote = [tool.spec for tool in await turn.core.mcp.current_tools(turn.session_id, host)]
        tools = (*(spec for spec in setup.tools if not spec.name.startswith("mcp__")), *remote)
        if tools == setup.tools:
            return
        turn.setup = replace(setup, tools=tools)
        before, after = ({spec.name for spec in each} for each in (setup.tools, tools))
        news = [
            f"{word}: {_listed(names)}."
            for word, names in (("New", after - before), ("Gone", before - after))
            if names
        ]
        if news:
            turn.core.events.emit(Alert("info", f"The MCP tools have changed. {' '.join(news)}"))


def _listed(names: set[str]) -> str:
    shown = [name.removeprefix("mcp__").replace("__", " ", 1) for name in sorted(names)]
    more = f" and {len(shown) - _MOST_NAMED} more" if len(shown) > _MOST_NAMED else ""
    return ", ".join(shown[:_MOST_NAMED]) + more
