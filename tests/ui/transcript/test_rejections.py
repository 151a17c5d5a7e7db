from tests.support.strict_server import Answer, HttpError
from tests.support.transcript import click_control, visible_text


def test_a_refusal_offers_to_edit_the_message(chat, server):
    server.script(Answer("Partly", stop="refusal"))
    chat.open()
    chat.say()
    assert "leave this turn out" in visible_text(chat.view)
    click_control(chat.view, "Edit my message")
    assert list(chat.view.surface.flow.state.editors) == [chat.branch()[0].id]


def test_a_repair_is_mentioned_under_the_reply(chat, server):
    server.script(Answer(error=HttpError(400, {"error": "max_tokens must be at most 4096"})))
    chat.open()
    chat.say()
    assert "limited to 4,096 tokens" in visible_text(chat.view)
