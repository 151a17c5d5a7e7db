import json

from PySide6.QtWidgets import QApplication

from muxdesk.conversation.parts import Text
from muxdesk.conversation.usage import Usage
from tests.support.driver import is_summary_request
from tests.support.driving import click, named, result_of, until
from tests.support.launching import served
from tests.support.strict_server import Answer

SHARES = ("System prompt", "Tools", "Chat", "Tool output", "Reasoning")


def figure(inspecting, name):
    return named(inspecting.panel, name).text()


def tokens(inspecting, name):
    return int(figure(inspecting, name).replace(",", ""))


def test_the_breakdown_follows_the_chat_and_adds_up(inspecting):
    inspecting.panel.show_tab("context")
    assert tokens(inspecting, "Tool output") == 0
    inspecting.turn("bash", script="seq 500")
    report = result_of(inspecting.bridge, inspecting.service.context.report(inspecting.session.id))
    until(lambda: sum(tokens(inspecting, name) for name in SHARES) == report.tokens)
    assert tokens(inspecting, "Tool output") == report.tool_output > 0
    inspecting.says("From the provider's last count")


def test_usage_is_split_and_an_unknown_price_is_not_shown_as_free(inspecting):
    store, session_id = served(inspecting.bridge).core.store, inspecting.session.id
    main = Usage(input_tokens=9000, cached_tokens=5000, output_tokens=700, cost=0.25)
    store.add_usage(session_id, "main", main)
    store.add_usage(session_id, "system1", Usage(input_tokens=1000, cost=None), saved_tokens=5000)
    inspecting.panel.show_tab("context")
    assert figure(inspecting, "Main cost") == "$0.25"
    assert figure(inspecting, "System 1 cost") == figure(inspecting, "Total cost") == "unknown"
    assert figure(inspecting, "Compaction cost") == "–"
    assert figure(inspecting, "Cache hits") == "50% of input"


def test_compact_shrinks_the_context_and_is_counted_apart(inspecting):
    bridge, chat, session_id = inspecting.bridge, inspecting.service.chat, inspecting.session.id
    inspecting.server.respond_with(
        lambda sent: Answer("## Goal\nTalk." if is_summary_request(sent) else "word " * 9000)
    )
    for _ in range(4):
        result_of(bridge, chat.send(session_id, [Text("Say a lot.")]))
        result_of(bridge, chat.wait(session_id))
    inspecting.panel.show_tab("context")
    before = tokens(inspecting, "Chat")
    click(named(inspecting.panel, "Compact"))
    until(lambda: tokens(inspecting, "Chat") < before)
    assert figure(inspecting, "Compaction input") != "–"


def test_instruction_files_are_listed_and_are_in_the_next_request(inspecting):
    (inspecting.folder / "AGENTS.md").write_text("Always use tabs.")
    inspecting.panel.show_tab("context")
    inspecting.says("AGENTS.md")
    click(named(inspecting.panel, "What the model sees"))
    until(lambda: named(inspecting.panel, "Next request").document.count)
    inspecting.press("Ctrl+A", "Ctrl+C")
    inspecting.says("Copied")
    request = json.loads(QApplication.clipboard().text())
    assert "Always use tabs." in request["messages"][0]["content"]
    click(named(inspecting.panel, "Back to the context"))
    inspecting.says("Usage in this chat")
