"""Usage, and a chat's spending limit."""

from PySide6.QtWidgets import QWidget

from muxdesk.base.amounts import format_cost, parse_dollars
from muxdesk.ui.chats import Chats
from muxdesk.ui.command_registry import Pages, Slash, command
from muxdesk.ui.widgets.toast import Toasts


@command("Usage", "chart", menu="File/app", slash=Slash("usage", "Show what your chats have cost"))
def show_usage(pages: Pages) -> None:
    pages.show_settings("usage")


@command(
    "Spending limit…",
    "gauge",
    menu="Chat/set-up",
    slash=Slash("limit", "Pause this chat once it has cost this much", "[dollars]"),
    needs="chat",
)
def limit_spending(window: QWidget, chats: Chats, toasts: Toasts, words: str) -> None:
    def choose(typed: str) -> None:
        limit = parse_dollars(typed)
        chats.change(spending_limit=limit)
        toasts.show(
            f"This chat pauses at {format_cost(limit)}." if limit else "This chat has no limit."
        )

    if words:
        choose(words)
        return
    from muxdesk.ui.window.limit_prompt import ask_for_limit

    own = chats.current.spending_limit
    ask_for_limit(window, chats.settings.usage.chat_limit_usd if own is None else own, choose)
