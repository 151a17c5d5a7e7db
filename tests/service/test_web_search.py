"""The `web_search` tool in real turns: who searches, what they get, and what it costs."""

import json
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation import events
from muxdesk.conversation.approvals import Decision
from muxdesk.providers import search
from muxdesk.providers.wire.searches import AnthropicSearch
from muxdesk.tools.web import searxng
from tests.service.test_habits import offer
from tests.support import foreign_chats as foreign
from tests.support.driver import CLAUDE, DEEPSEEK, GPT, until
from tests.support.strict_server import Answer, Call, Gate, HttpError, Say, Search, Think
from tests.support.strict_server.searches import NO_SEARCH_KEY
from tests.support.web_site import Site

HAIKU = "anthropic:claude-haiku-5-5"
PAGES = {"https://a.example/1": "First", "https://b.example/2": "Second", "javascript:x": "Bad"}
CITED = Say("Use 3.14.", cites={"https://b.example/2": "Second"})
FOUND = Answer(blocks=[Think("Hm."), Say("I will search."), Search(pages=PAGES), CITED])
SECRET = "ghp_" + "a1B2c3" * 6


@pytest.fixture
def site(driver):
    site = Site()
    driver.set("search.searxng_url", site.host)
    yield site
    site.over.set()
    site.shutdown()
    site.server_close()


def asks(query="python release"):
    return Answer(calls=[Call("web_search", {"query": query})])


async def searched(driver, server, *answers, model=CLAUDE, query="python release"):
    server.script(asks(query), *answers)
    session = await driver.session(model)
    assert (await driver.say(session, "A private remark")).outcome == "done"
    return session, driver.results(session)[0]


async def is_offered(driver, model, **options):
    return "web_search" in [tool.name for tool in (await offer(driver, model, **options)).tools]


def results(*pages, **rest):
    return json.dumps({"results": pages, **rest}).encode()


async def test_it_is_offered_only_where_somebody_can_search(driver, server):
    assert await is_offered(driver, CLAUDE) and await is_offered(driver, GPT)
    for supported in (False, True):
        for listed in server.listings["anthropic"]:
            listed["capabilities"]["server_tools"] = {"web_search": {"supported": supported}}
        await driver.service.config.list_models("anthropic")
        assert await is_offered(driver, CLAUDE) == supported
    assert not await is_offered(driver, DEEPSEEK)
    assert not await is_offered(driver, "agent:codex")
    driver.set("search.model", HAIKU)
    assert await is_offered(driver, DEEPSEEK) and await is_offered(driver, "agent:codex")
    driver.set("search.model", DEEPSEEK)
    assert not await is_offered(driver, CLAUDE)
    driver.set("search.searxng_url", "localhost:8888")
    assert await is_offered(driver, DEEPSEEK)
    driver.set_window(DEEPSEEK, 16_000)
    assert not await is_offered(driver, DEEPSEEK)
    driver.set("search.enabled", False)
    assert not await is_offered(driver, CLAUDE)


async def test_the_vendors_search_but_clouds_and_routers_do_not(driver):
    def searches(model):
        return driver.service.core.facts(model).searches

    driver.set("providers.anthropic.base_url", "https://bedrock-mantle.us-east-1.api.aws")
    driver.set("providers.openai.base_url", "")
    assert searches(GPT) and not searches("openai:gpt-4.1-nano") and not searches(CLAUDE)
    driver.set("providers.anthropic.base_url", "")
    driver.set("providers.openai.protocol", "chat")
    assert searches(CLAUDE) and not searches(GPT)
    assert not searches("openrouter:anthropic/claude-haiku-5.5")


@pytest.mark.parametrize(("model", "searcher"), [(CLAUDE, HAIKU), ("openai:gpt-6.2-sol", GPT)])
async def test_a_cheap_model_gets_the_query_alone_and_the_chat_pays(
    driver, server, model, searcher
):
    query = f"401 for\n{SECRET} token"
    session, result = await searched(driver, server, FOUND, model=model, query=query)
    _, side, after = server.requests
    assert (side.model_id, side.tools, side.last_user_text) == (
        searcher,
        ["web_search"],
        "401 for token",
    )
    assert len(side.items) == 3 and "private" not in json.dumps(side.body)
    assert after.results == [result.content] and "Use 3.14." in result.content
    assert "[1] Second" in result.content and "javascript" not in result.content
    urls = [each["url"] for each in result.details["sources"]]
    assert urls == ["https://b.example/2", "https://a.example/1"]
    store = driver.service.core.store
    usage, prices = store.usage(session), driver.service.core.facts(searcher).prices
    assert usage.search.input_tokens == side.tokens
    assert usage.search.cost == pytest.approx(0.01 + prices.cost(usage.search))
    assert store.spent(session).cost == pytest.approx(usage.main.cost + usage.search.cost)
    assert "search" in [each.name for each in store.spending().by_purpose]


async def test_the_fee_counts_toward_the_limit_even_if_the_tokens_have_no_price(driver, server):
    driver.home.model_overrides.write_text('[[model]]\nmatch = "*:unheard-of"\nsearches = true\n')
    driver.set("search.model", "openai:unheard-of")
    server.script(asks(), FOUND)
    session = await driver.session("ollama:qwen3:8b", spending_limit=0.01)
    assert (await driver.say(session)).outcome == "paused"
    assert driver.service.core.store.spent(session).cost == 0.01


async def test_a_key_without_the_cheap_model_searches_with_the_chats(driver, server):
    _, result = await searched(driver, server, Answer(fault="no_model"), FOUND)
    assert [each.model_id for each in server.requests[1:3]] == [HAIKU, CLAUDE]
    assert "\n\nUse 3.14.[1]\n\n[1] Second (May 2, 2026)\n" in result.content
    assert "I will search" not in result.content


async def test_a_paused_search_goes_on_with_all_that_it_had(driver, server):
    first = Answer(blocks=[*FOUND.blocks, Say(" "), Search(paused=True)], stop="pause")
    rest = Answer(blocks=[Search(pages={"https://c.example": "C"}, resumed=True), Say("Or 3.15.")])
    session, result = await searched(driver, server, first, rest)
    assert "Use 3.14.[1]\n\nOr 3.15." in result.content and "[3] C" in result.content
    assert 0.02 < driver.service.core.store.usage(session).search.cost < 0.03


async def test_a_search_that_keeps_pausing_gives_what_it_has(driver, server):
    paused = Answer(blocks=[Search(pages=PAGES)], stop="pause")
    _, result = await searched(driver, server, *[paused] * search.MOST_ROUNDS)
    assert len(server.requests) == search.MOST_ROUNDS + 2
    assert result.status == "ok" and "cut off" in result.content and "[2]" in result.content


@pytest.mark.parametrize(
    ("model", "blocks", "status", "said", "fee"),
    [
        (CLAUDE, [Search(error="unavailable"), Say("From memory")], "error", "unavailable", 0),
        (GPT, [Search(error="failed"), Say("From memory")], "error", "A search failed", 0),
        (GPT, [Say("From memory")], "error", "searched nothing", 0),
        (CLAUDE, [Search(), Say("From memory")], "ok", "found no sources", 0.01),
        (CLAUDE, [Search(pages=PAGES), Search(error="max_uses_exceeded")], "ok", "max_uses", 0.01),
    ],
)
async def test_what_was_not_found_is_not_passed_off(
    driver, server, model, blocks, status, said, fee
):
    session, result = await searched(driver, server, Answer(blocks=blocks), model=model)
    assert result.status == status and said in result.content and "memory" not in result.content
    assert fee < driver.service.core.store.usage(session).search.cost < fee + 0.005


async def test_an_organisation_that_has_it_off_is_asked_once(driver, server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", NO_SEARCH_KEY)
    _, result = await searched(driver, server)
    assert len(server.take_rejections()) == 1
    assert "not enabled" in result.content and "Settings, under Tools" in result.content


async def test_a_gateway_that_refuses_a_search_is_not_offered_it_again(driver, server):
    refusal = Answer(
        error=HttpError(400, {"error": {"message": "tools.0: Input tag is not valid"}})
    )
    _, result = await searched(driver, server, refusal, model=HAIKU)
    assert result.status == "error" and not await is_offered(driver, HAIKU)
    await driver.service.config.test_connection("anthropic")
    assert await is_offered(driver, HAIKU)


async def test_an_outage_is_retried_and_a_stall_ends(driver, server, monkeypatch):
    _, result = await searched(driver, server, Answer(fault="server_error"), FOUND)
    assert result.status == "ok"
    monkeypatch.setattr(search, "TIMEOUT_SECS", 0.2)
    server.respond_with(lambda got: got.tools == ["web_search"] and Answer("…", gate=Gate(0)))
    _, result = await searched(driver, server)
    assert result.status == "error" and "within 0.2 s" in result.content


async def test_stop_hangs_up_and_counts_the_search_that_was_made(driver, server, monkeypatch):
    reader = AnthropicSearch([])
    monkeypatch.setitem(search.SEARCH_READERS, "anthropic", lambda _: reader)
    gate = Gate(after=400)
    server.script(asks(), Answer(blocks=[Search(pages=PAGES), Say("x" * 9000)], gate=gate))
    session = await driver.session()
    await driver.begin(session)
    await until(lambda: reader.searches)
    await driver.service.chat.stop(session)
    await driver.ended(session)
    assert driver.results(session)[0].status == "stopped"
    assert driver.service.core.store.usage(session).search.cost > 0.01
    await until(lambda: server.hang_ups)


@pytest.mark.parametrize("access", ["ask", "plan", "sandbox"])
async def test_it_asks_first_and_shows_what_would_be_sent(driver, server, site, access):
    if access == "sandbox" and await driver.service.config.sandbox_problem():
        pytest.skip("no sandbox here")
    site.serve("/search", results())
    server.script(asks("denied"), asks(f"why {SECRET}"), asks("unasked"))
    session = await driver.session(DEEPSEEK, access=access)
    await driver.begin(session)
    for detail, choice in (("denied", "deny"), ("why", "session")):
        asked = await driver.next(
            events.ApprovalRequested, lambda e, d=detail: e.request.detail == d
        )
        assert asked.request.title == f"Search the web with SearXNG at {site.host}?"
        assert site.paths == []
        await driver.service.chat.answer(session, asked.request.id, Decision(choice))
    await driver.ended(session)
    assert site.paths == ["/search?q=why&format=json", "/search?q=unasked&format=json"]


async def test_a_call_where_nobody_searches_names_the_way_out(driver, server):
    _, result = await searched(driver, server, model=DEEPSEEK)
    assert "cannot search the web" in result.content and "Settings" in result.content


@pytest.mark.parametrize("ending", ["", "/", "/search?q=%s", "/preferences"])
async def test_searxng_is_found_behind_a_prefix_and_gets_its_syntax_as_text(site, ending):
    site.serve("/tools/searx/search", results({"url": "https://a.example"}))
    found = await searxng.search_searxng(f"u:p@{site.host}/tools/searx{ending}", "!! a!b :is é&")
    assert [each.url for each in found.sources] == ["https://a.example"]
    assert parse_qs(urlsplit(site.paths[0]).query)["q"] == ['"!!" a!b ":is" é&']
    assert site.requests[0]["authorization"] == "Basic dTpw"


@pytest.mark.parametrize(
    ("body", "options", "said"),
    [
        (b"Forbidden", {"status": 403}, "add json to search.formats"),
        (b"", {"status": 429}, "limiter"),
        (b"<html>Sign in", {}, "something other than results"),
        (b"", {"status": 302, "Location": "http://localhost:1/a?q=b"}, "to http://localhost:1/a. "),
        (b" " * 3000, {}, "over the limit"),
        (None, {}, "did not answer within"),
    ],
)
async def test_searxng_that_fails_says_why(site, monkeypatch, body, options, said):
    monkeypatch.setattr(searxng, "MAX_BYTES", 2000)
    monkeypatch.setattr(searxng, "TIMEOUT_SECS", 0.2 if body is None else 30)
    site.serve("/search", body, **options)
    with pytest.raises(MuxdeskError, match=said) as caught:
        await searxng.search_searxng(f"http://me:hunter2@{site.host}", "query")
    assert "hunter2" not in str(caught.value)


async def test_a_huge_answer_is_cut_told_and_logged(driver, server, site):
    pages = [
        {
            "url": f"https://a.example/{n}",
            "title": "A\n[9] \ud83d",
            "content": "é" * 190 + f" {SECRET}" * 99,
        }
        for n in range(40)
    ]
    site.serve("/search", results(*pages, {"url": 7}, answers=[{"answer": "long " * 9000}]))
    session, result = await searched(driver, server, model=DEEPSEEK)
    assert len(result.content.encode()) <= 16 * 1024 and "ghp_a1" not in result.content
    assert "Left out: 30 more sources, what follows each …, the end of the answer" in result.content
    assert "\n[9] \ufffd" not in result.content and len(result.details["sources"]) == 10
    assert "https://a.example/39" in driver.home.log_path(session, result.log_id).read_text()


async def test_engines_that_are_down_are_not_taken_for_no_results(driver, server, site):
    site.serve("/search", results(unresponsive_engines=[["brave", "CAPTCHA"]]))
    _, result = await searched(driver, server, model=DEEPSEEK)
    assert result.status == "error" and "brave: CAPTCHA" in result.content


@pytest.mark.parametrize("url", ["localhost:8888", "https://me:long-Password1@searx.example"])
async def test_a_host_gets_neither_a_local_searxng_nor_its_login(driver, url):
    driver.set("search.searxng_url", url)
    visit = await driver.service.hosts.visit("far")
    assert not visit.settings.search.enabled and not visit.settings.search.searxng_url
    assert "search.searxng_url" in visit.left_behind


async def test_a_mistake_in_the_address_does_not_send_queries_to_a_provider(driver):
    for written in ('searxng_url = "ftp://host"', 'url = "http://localhost:8888"'):
        driver.home.settings_file.write_text(f"[search]\n{written}\n")
        with pytest.raises(MuxdeskError, match=r"search\.searxng_url"):
            driver.service.core.check_settings()


async def test_a_sub_agents_search_is_its_chats_and_takes_no_checkpoint(driver, server):
    server.script(Answer(calls=[Call("task", {"prompt": "Look it up"})]), asks(), FOUND)
    session = await driver.session()
    await driver.say(session)
    assert driver.service.core.store.usage(session).search.cost > 0.01
    driver.events.clear()
    server.script(asks(), FOUND)
    # Here, a checkpoint would end in a warning.
    session = await driver.session(folder=Path.home())
    await driver.say(session)
    assert driver.results(session)[0].usage.cost > 0.01 and not driver.seen(events.Alert)


async def test_imported_searches_become_calls_of_this_tool(driver, tmp_path):
    claude = foreign.Claude()
    claude.user("Look")
    claude.reply(foreign.use("a", "WebSearch", query="x", allowed_domains=["a.example"]))
    claude.result("a", 'Links: [{"title":"The \\"A\\"","url":"https://a.example"}]')
    actions = ({"query": "y", "queries": ["y", "z"]}, {"url": "https://b.example"})
    items = [{"type": "web_search_call", "action": {"type": "any", **each}} for each in actions]
    lines = [("response_item", each) for each in (foreign.said("user", "Look"), *items)]
    files = (
        foreign.write_lines(tmp_path / "a.jsonl", claude.records),
        foreign.rollout(tmp_path, "b", lines),
    )
    chats = [(await driver.service.imports.add_files([each])).session_ids[0] for each in files]
    calls = [call for chat in chats for each in driver.branch(chat) for call in each.calls]
    assert [(each.name, *json.loads(each.arguments).values()) for each in calls] == [
        ("web_search", "x site:a.example"),
        ("web_search", "y"),
        ("web_fetch", "https://b.example"),
    ]
    sources = driver.results(chats[0])[0].details["sources"]
    assert list(sources) == [{"url": "https://a.example", "title": 'The "A"'}]
