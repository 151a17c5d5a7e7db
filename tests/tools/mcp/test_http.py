"""Against the SDK's own servers, in each of the three eras of the protocol."""

import asyncio
import socket

import pytest

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.events import ToolProgress
from muxdesk.protocol.settings.tables import McpServerConfig
from muxdesk.tools.mcp.elicitation import DECLINE, OPEN
from tests.support.driver import until
from tests.support.sdk_servers import INSTRUCTIONS, PAY_PAGE, serving
from tests.support.shell_session import skip_ahead


@pytest.fixture(params=["modern", "handshake", "sse"])
async def shop(request, enable, hub):
    with serving(era=request.param) as server:
        assert await enable(shop=McpServerConfig(url=server.url)), hub.status("shop")
        yield server
        await hub.close()


async def test_instructions_structure_and_linked_resources_arrive(desk, hub, shop):
    assert hub.instructions(desk.session.id) == {"shop": INSTRUCTIONS}
    assert (await desk.call("add", a=2, b=3)).content.strip() == "5"
    assert (await desk.call("rows")).content.strip().split("\n") == [
        "Found 2 rows.",
        "[Resource shop://terms (terms)] The small print",
        '{"rows": ["tea", "jam"]}',
    ]
    assert "No returns." in (await desk.call("read_resource", uri="shop://terms")).content
    assert "shop://terms" in (await desk.call("read_resource")).content


async def test_a_tool_that_the_server_adds_is_offered(desk, hub, enable, shop):
    await desk.call("unlock")
    await until(lambda: "refund" in dict(hub.status("shop").tools))
    await enable(**desk.settings.mcp)
    assert "Refunded." in (await desk.call("refund")).content


async def test_progress_shows_and_a_time_out_cancels_only_the_call(desk, hub, shop):
    call = asyncio.create_task(desk.call("hang"))
    await until(
        lambda: any(
            isinstance(e, ToolProgress) and e.tail == "Counting (1 of 4)" for e in desk.events
        )
    )
    skip_ahead(121)
    with pytest.raises(MuxdeskError, match="did not answer within 120 s"):
        await call
    await until(lambda: shop.seen == ["cancelled"])
    assert hub.status("shop").state == "running"


async def test_a_form_is_asked_field_by_field_with_the_clock_stopped(desk, user, shop):
    async def after_lunch():
        skip_ahead(200)
        await asyncio.sleep(0)
        return "Large"

    user.answers = [after_lunch, "0", "2"]
    assert (await desk.call("order")).content.strip() == "2 large"
    first, _, again = user.questions
    assert first.choices == ("small", "large") and "shop asks: What would you like?" in first.text
    assert "must be at least 1" in again.text

    user.answers = [None]
    assert (await desk.call("order")).status == "error"


@pytest.mark.parametrize("shop", ["handshake"], indirect=True)
async def test_a_page_opens_only_with_consent_and_then_the_call_is_repeated(
    desk, user, browser, shop
):
    user.answers = [DECLINE]
    with pytest.raises(MuxdeskError, match=r"https://shop.test/pay"):
        await desk.call("pay")
    assert not browser

    async def pay():
        shop.seen += await until(lambda: browser)
        return "Done"

    user.answers = [OPEN, pay]
    assert "Paid." in (await desk.call("pay")).content
    assert PAY_PAGE in user.questions[0].text


async def test_a_remote_server_is_called_with_its_headers_until_it_goes_away(desk, hub, enable):
    with serving(token="ok") as server:
        headers = {"Authorization": "Bearer ok"}
        await enable(
            locked=McpServerConfig(url=server.url),
            lost=McpServerConfig(url=server.url + "x", headers=headers),
            sums=McpServerConfig(url=server.url, headers=headers),
            wrong=McpServerConfig(url=server.url, headers={"Authorization": "Bearer old"}),
        )
        assert (await desk.call("add", a=2)).content.strip() == "2"
        assert all("Authorization header" in hub.status(n).problem for n in ("locked", "wrong"))
        assert "404" in hub.status("lost").stderr
    with pytest.raises(MuxdeskError, match="sums failed"):
        await desk.call("add", a=1)


async def test_a_server_on_this_machine_is_not_sought_through_a_proxy(enable, monkeypatch):
    with socket.socket() as deaf, serving() as server:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        assert await enable(sums=McpServerConfig(url=server.url))


@pytest.mark.parametrize("shop", ["sse"], indirect=True)
async def test_a_question_that_could_belong_to_either_of_two_calls_is_not_asked(desk, user, shop):
    other = asyncio.create_task(desk.call("hang"))
    await until(lambda: any(isinstance(each, ToolProgress) and each.tail for each in desk.events))
    user.answers = ["Large", "2"]
    assert (await desk.call("order")).status == "error"
    assert not user.questions
    other.cancel()
    await asyncio.wait([other])
