"""Signing in to a server and using its prompts, through the real window."""

import webbrowser

import httpx2

from muxdesk.protocol.settings.tables import McpServerConfig
from tests.support.driving import all_named, click, named, result_of, shown_text, until
from tests.support.sdk_servers import Provider, serving, shop
from tests.support.window_driver import enter


def test_after_signing_in_a_prompt_fills_the_composer(window, monkeypatch):
    def visit(url):
        httpx2.get(url, follow_redirects=True, trust_env=False)

    monkeypatch.setattr(webbrowser, "open", visit)
    bridge = window.chats.bridge
    with serving(lambda url: shop(**Provider().options(url))) as server:
        result_of(bridge, bridge.service.mcp.add_server("shop", McpServerConfig(url=server.url)))
        window.chats.change(mcp_servers=("shop",))
        window.show_settings("mcp")
        until(lambda: "Sign-in needed" in shown_text(window))
        click(named(window, "Sign in"))
        until(
            lambda: all_named(window, "Sign out") and "shop:review" in window.commands.by_slash_name
        )

        window.show_chat()
        enter(window, "/shop:review tea")
        assert window.chat.composer.editor.text == "Write a kind review of tea."
