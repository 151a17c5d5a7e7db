"""A PDF goes whole to a model that takes it, and as text to any other."""

import base64

import pytest

from muxdesk.conversation.messages import Message
from muxdesk.conversation.parts import Text
from muxdesk.conversation.pdf import opened_pdf
from muxdesk.conversation.projection import project
from tests.support.driver import CLAUDE, DEEPSEEK, GEMINI, GPT
from tests.support.pdfs import SCAN, make_pdf
from tests.support.strict_server import Answer, Call


def forms_sent(request, data, text):
    """How often the file is in it, and how often its text."""
    body = str(request.body)
    return body.count(base64.b64encode(data).decode()), body.count(text)


async def attach(driver, session, data):
    with opened_pdf("paper.pdf", data) as pdf:
        await driver.service.chat.send(session, [Text("Read"), pdf.part(1, pdf.page_count)])
    assert (await driver.ended(session)).outcome == "done"


async def test_each_model_of_a_chat_gets_the_form_that_it_takes(driver, server):
    attached, on_disk = make_pdf("ATTACHED"), make_pdf("ON-DISK")
    (driver.folder / "a.pdf").write_bytes(on_disk)
    session = await driver.session(CLAUDE)
    server.script(Answer(calls=[Call("file_read", {"path": "a.pdf"})]))
    await attach(driver, session, attached)
    for model, forms in ((DEEPSEEK, (0, 1)), (GPT, (1, 0)), (CLAUDE, (1, 0))):
        await driver.switch(session, model)
        assert (await driver.say(session)).outcome == "done"
        assert forms_sent(server.requests[-1], attached, "ATTACHED") == forms
        assert forms_sent(server.requests[-1], on_disk, "ON-DISK") == forms


async def test_past_the_room_for_pages_later_files_are_text_and_earlier_ones_stay(driver, server):
    driver.set_window(CLAUDE, 30_000)
    first, second = make_pdf("FIRST", "", "", ""), make_pdf("SECOND", "", "", "")
    session = await driver.session(CLAUDE)
    await attach(driver, session, first)
    await attach(driver, session, second)
    assert forms_sent(server.requests[-1], first, "FIRST") == (1, 0)
    assert forms_sent(server.requests[-1], second, "SECOND") == (0, 1)


@pytest.mark.parametrize("is_attached", [True, False])
async def test_a_pdf_with_a_secret_goes_as_masked_text(driver, server, monkeypatch, is_attached):
    monkeypatch.setenv("OPENAI_API_KEY", key := "a-key-that-muxdesk-knows-1234")
    (driver.folder / "a.pdf").write_bytes(data := make_pdf(f"VISIBLE {key}"))
    session = await driver.session(CLAUDE)
    if is_attached:
        await attach(driver, session, data)
    else:
        server.script(Answer(calls=[Call("file_read", {"path": "a.pdf"})]))
        await driver.say(session)
    assert forms_sent(server.requests[-1], data, "VISIBLE") == (0, 1)
    assert key not in str(server.requests[-1].body)


async def test_a_model_gets_the_scans_or_the_comments_that_its_form_of_a_pdf_lacks(driver, server):
    note = "<< /Subtype /Text /Rect [0 0 9 9] /Contents (Wrong total) >>"
    (driver.folder / "a.pdf").write_bytes(data := make_pdf(SCAN, annotations=note))
    session = await driver.session(CLAUDE)
    server.script(Answer(calls=[Call("file_read", {"path": "a.pdf"})]))
    await attach(driver, session, data)
    assert forms_sent(server.requests[-1], data, "Wrong total") == (2, 2)
    assert "image/jpeg" not in str(server.requests[-1].body)
    for model, pictures in ((GEMINI, 2), ("deepseek:deepseek-v4-pro", 0)):
        await driver.switch(session, model)
        assert (await driver.say(session)).outcome == "done"
        body = str(server.requests[-1].body)
        assert forms_sent(server.requests[-1], data, "Wrong total") == (0, 2)
        assert (body.count("image/jpeg"), body.count("not shown: 1")) == (pictures, 2 - pictures)


def test_a_long_scan_takes_a_third_of_a_small_window_and_says_what_is_missing(driver):
    driver.set_window(CLAUDE, 18_000)
    with opened_pdf("a.pdf", make_pdf(*[SCAN] * 5)) as pdf:
        message = Message("user", (pdf.part(1, 5),))
    request = project([message], driver.service.core.facts(CLAUDE), system="", thinking="off")
    _, note, *scans = request.messages[0].parts
    assert [scan.name for scan in scans] == ["a.pdf, page 1", "a.pdf, page 2"]
    assert note.text.endswith("not shown: 3 of 5]")


async def test_an_openrouter_model_that_lists_files_gets_the_pdf_itself(driver, server):
    takes = {"input_modalities": ["text", "image", "file"]}
    server.listings["openrouter"] = [{"id": "a/b", "context_length": 64_000, "architecture": takes}]
    (model,) = await driver.service.core.gateway.discover("openrouter")
    await attach(driver, await driver.session(model), data := make_pdf("ATTACHED"))
    assert forms_sent(server.requests[-1], data, "ATTACHED") == (1, 0)
