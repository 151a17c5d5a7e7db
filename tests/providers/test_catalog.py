"""The model table, users' overrides, discovery, lessons from rejections, and prices."""

import re
from dataclasses import fields
from pathlib import Path

import pytest

from muxdesk.conversation.models import ProviderConfig
from muxdesk.conversation.requests import Retrying
from muxdesk.protocol.presets import PRESETS
from muxdesk.providers import tour
from muxdesk.providers.catalog.profile import Profile
from muxdesk.providers.errors import ProviderError
from muxdesk.providers.gateway import Gateway
from muxdesk.providers.retries import RetryPolicy
from tests.support.chats import Chat
from tests.support.strict_server import Answer, HttpError
from tests.support.strict_server.anthropic_rules import CLAUDES
from tests.support.strict_server.responses_rules import efforts_of

SCHEMA = {"type": "object", "properties": {"keep": {"type": "boolean"}}}


@pytest.fixture
def override(gateway, server, home):
    def write(toml, encoding="utf-8"):
        home.model_overrides.write_bytes(toml.encode(encoding))
        return gateway.configure(server.providers(), RetryPolicy(delay_secs=0))

    return write


def restarted(home, providers):
    gateway = Gateway(home, {}.get)
    gateway.configure(providers, RetryPolicy())
    return gateway


def rejection(message, status=400):
    return Answer(error=HttpError(status, {"error": {"message": message}}))


async def test_the_table_and_discovery_both_agree_with_the_servers_rules(gateway):
    shipped = {name: gateway.facts(f"anthropic:{name}") for name in CLAUDES}
    assert len(await gateway.discover("anthropic")) == len(CLAUDES), "the list has two pages"
    for name, rules in CLAUDES.items():
        facts = shipped[name]
        assert facts == gateway.facts(facts.id)
        assert (facts.context_window, facts.prefix_bound) == (rules.window, rules.bound)
        assert ("off" in facts.levels) == (rules.thinking != ("adaptive",))


@pytest.mark.parametrize(
    "name", ["gpt-6.3-astra", "gpt-6-luna", "gpt-5.1", "gpt-5.2-pro-2025-12-11"]
)
def test_a_gpt_offers_every_level_that_it_takes(gateway, name):
    taken = tuple("off" if each == "none" else each for each in efforts_of(name) if each != "max")
    assert gateway.facts(f"openai:{name}").levels == taken


def test_an_unknown_model_gets_safe_defaults(gateway):
    facts = gateway.facts("LMStudio: brand-new ")
    assert (facts.id, facts.context_window) == ("lmstudio:brand-new", 32_768)
    assert not facts.window_known and not facts.accepts_images
    future = gateway.facts("anthropic:claude-opus-7")
    assert future.prefix_bound and "off" not in future.levels


def test_a_known_model_is_recognised_behind_a_gateway(home):
    config = ProviderConfig(protocol="anthropic", base_url="example.com", models=(" typed ",))
    gateway = restarted(home, {"work": config})
    facts = gateway.facts("work:us.anthropic.claude-haiku-4-5-20251001-v1:0")
    assert (facts.context_window, facts.prefix_bound) == (200_000, False)
    assert (gateway.default_model("work"), gateway.cheap_model("work")) == ("work:typed", None)


async def test_gpt_over_chat_completions_does_not_think_while_it_has_tools(gateway, server):
    gateway.configure({"work": ProviderConfig(base_url=server.url)}, RetryPolicy())
    assert (await Chat(gateway, "work:gpt-6-luna", "high").say()).thinking == "off"
    assert (await Chat(gateway, "work:gpt-6-luna", "high", tools=()).say()).thinking == "high"
    assert "max_completion_tokens" in server.requests[0].body


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
async def test_the_users_file_outranks_the_table_and_the_server(
    gateway, server, override, encoding
):
    server.context_window = 9000
    await gateway.discover("vllm")
    toml = '[[model]]\r\nmatch = "vLLM:qwen3*"\r\ncontext_window = 5000\r\nlevels = ["High", "off"]'
    assert override(toml, encoding) == []
    facts = gateway.facts("vllm:Qwen/Qwen3-8B")
    assert (facts.context_window, facts.levels) == (5000, ("off", "high"))


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ('context_window = "big"', "context_window must be a whole number"),
        ("context_window = 0", "context_window must be a whole number"),
        ("context_windw = 9", "context_windw is not one of context_window"),
        ('levels = ["max"]', "levels must be a list"),
        ('control = "dial"', "control must be one of"),
        ("input_price = nan", "input_price must be a number"),
        ('prefix_bound = "yes"', "prefix_bound must be true or false"),
    ],
)
def test_a_bad_fact_is_named_and_the_rest_of_its_entry_holds(gateway, override, line, named):
    [notice] = override(f'[[model]]\nmatch = "mine"\naccepts_images = true\n{line}')
    assert named in notice and "models.toml" in notice
    assert gateway.facts("vllm:mine").accepts_images


@pytest.mark.parametrize(
    ("toml", "named"),
    [
        ("[[model]\n", "line 1"),
        ("[[model]]\ncontext_window = 9", "match must name"),
        ('["vllm:mine"]\ncontext_window = 9', "[[model]] heading"),
        ("model = 3", "match must name"),
        pytest.param("#" * (5 << 20), "larger than 4 MiB", id="huge"),
    ],
)
def test_a_broken_file_gives_a_notice_and_changes_nothing(gateway, override, toml, named):
    [notice] = override(toml)
    assert named in notice
    assert not gateway.facts("vllm:mine").window_known


async def test_discovery_leaves_out_what_cannot_chat_and_survives_a_restart(gateway, server, home):
    server.listings["openai"].append({"id": "o1", "shutdown_date": "2020-01-01"})
    assert await gateway.discover("openai") == ("openai:gpt-6-luna", "openai:gpt-6.2-sol")
    assert await gateway.discover("gemini") == ("gemini:gemini-3.5-flash",)
    later = restarted(home, server.providers())
    assert later.known_models("openai") == ("openai:gpt-6.2-sol", "openai:gpt-6-luna")
    assert later.cheap_model("openai") == "openai:gpt-6-luna"


@pytest.mark.parametrize("provider", ["vllm", "llamacpp", "ollama"])
async def test_the_served_window_is_discovered_for_that_address(gateway, server, home, provider):
    server.context_window = server.ollama.trained_window = 4096
    model = (await gateway.discover(provider))[0]
    facts = restarted(home, server.providers()).facts(model)
    assert (facts.context_window, facts.window_known) == (4096, True)
    assert not restarted(home, {}).facts(model).window_known


async def test_openrouters_list_tells_what_each_model_can_do(gateway, server):
    seeing = {"architecture": {"input_modalities": ["text", "image", "file"]}}
    plain = {"id": "a/plain", "context_length": 64_000, "supported_parameters": ["tools"]}
    server.listings["openrouter"] = [plain | seeing, {"id": 7}, "junk"]
    [model] = await gateway.discover("openrouter")
    facts = gateway.facts(model)
    assert (facts.context_window, facts.levels, facts.accepts_images) == (64_000, ("off",), True)
    assert facts.accepts_documents


@pytest.mark.parametrize("damage", [b"", b"[1]", b'{"vllm": {"listed": 3}}', b"\xff\x00"])
async def test_a_damaged_cache_is_ignored(gateway, home, damage):
    (home.data / "model-cache.json").write_bytes(damage)
    assert gateway.known_models("vllm") == ()
    assert await gateway.discover("vllm") == gateway.known_models("vllm")


async def test_a_cache_that_cannot_be_written_does_not_fail_discovery(gateway, home):
    (home.data / "model-cache.json").mkdir()
    assert await gateway.discover("vllm") == gateway.known_models("vllm") != ()


async def test_a_typed_models_window_is_looked_up_and_not_left_a_guess(gateway, server):
    server.listings["openrouter"] = [{"id": "a/large", "context_length": 400_000}]
    await Chat(gateway, "openrouter:a/large").say()
    assert gateway.facts("openrouter:a/large").context_window == 400_000


@pytest.mark.parametrize(
    "model", ["anthropic:claude-haiku-5-5", "llamacpp:local", "gemini:gemini-3.5-flash", "vllm:a"]
)
async def test_an_overflow_teaches_the_window(gateway, server, model):
    server.context_window = 1000
    with pytest.raises(ProviderError) as raised:
        await Chat(gateway, model).say("word " * 2000)
    assert (raised.value.failure.kind, raised.value.context_window) == ("overflow", 1000)
    assert gateway.facts(model).context_window == 1000


async def test_a_learnt_window_is_dropped_once_more_has_fitted(gateway, server):
    chat = Chat(gateway, "lmstudio:a")
    server.context_window = 1000
    with pytest.raises(ProviderError):
        await chat.say("word " * 2000)
    server.context_window = None
    await chat.reply()
    assert not gateway.facts(chat.model).window_known


async def test_the_answers_room_is_fitted_to_a_small_window(gateway, server):
    server.context_window = 4096
    chat = Chat(gateway, "vllm:a")
    await chat.say()
    await chat.say("word " * 1500)
    assert len(server.overflows) == 1, "only the first, before the window was known"
    assert server.requests[-1].max_tokens > 1000


async def test_text_denser_than_estimated_is_refitted_by_the_servers_count(gateway, server):
    server.script(
        rejection(
            "'max_tokens' or 'max_completion_tokens' is too large: 8192. This model's maximum "
            "context length is 16384 tokens and your request has 12000 input tokens."
        )
    )
    await Chat(gateway, "vllm:a").say()
    assert 4000 < server.requests[1].max_tokens <= 16_384 - 12_000


async def test_a_thinking_budget_shrinks_with_the_room_and_then_goes(gateway, override):
    chat = Chat(gateway, "anthropic:claude-haiku-4-5", "xhigh")
    for window, level in ((4000, "xhigh"), (1200, "off")):
        override(f'[[model]]\nmatch = "*"\ncontext_window = {window}')
        assert (await chat.say()).thinking == level


async def test_a_model_that_cannot_think_is_asked_again_without_and_remembered(gateway, server):
    # Nothing tells what the model can do, without Ollama's own API.
    server.ollama = None
    gateway.configure({"box": ProviderConfig(base_url=f"{server.url}/ollama/v1")}, RetryPolicy())
    chat = Chat(gateway, "box:smol", "medium")
    assert (await chat.say()).thinking == "off"
    assert not any(isinstance(item, Retrying) for item in chat.items)
    await chat.say()
    assert len(server.take_rejections()) == 1
    assert gateway.facts(chat.model).levels == ("off",)


@pytest.mark.parametrize(
    ("said", "field", "value"),
    [
        (
            "Unsupported value: 'reasoning_effort' does not support 'none'.",
            "reasoning_effort",
            "low",
        ),
        ("Reasoning is mandatory for this endpoint.", "reasoning_effort", "low"),
        ("Unrecognized request argument supplied: reasoning_effort", "reasoning_effort", None),
        ("The valid range of max_tokens is [1, 4096]", "max_tokens", 4096),
        ("'max_tokens' is not supported. Use 'max_completion_tokens'.", "max_tokens", None),
        ("This response_format type is unavailable now", "response_format", None),
    ],
)
async def test_a_rejected_option_is_corrected_at_once(gateway, server, said, field, value):
    server.script(rejection(said))
    await Chat(gateway, "lmstudio:a", "off").say(output_schema=SCHEMA)
    first, second = (request.body.get(field) for request in server.requests)
    assert first != second == value


async def test_an_account_without_reasoning_summaries_still_thinks(gateway, server):
    server.script(rejection("Your organization must be verified to generate reasoning summaries."))
    await Chat(gateway, "openai:gpt-6-luna", "high").say()
    assert server.requests[1].body["reasoning"] == {"effort": "high"}


async def test_a_lesson_that_changes_nothing_is_not_resent(gateway, server, override):
    override('[[model]]\nmatch = "a"\nstructured_output = true')
    server.script(rejection("Bad response_format"))
    with pytest.raises(ProviderError, match="Bad response_format"):
        await Chat(gateway, "lmstudio:a").say(output_schema=SCHEMA)
    assert len(server.requests) == 1


async def test_a_model_that_turns_out_blind_is_marked_so(gateway, server):
    server.script(rejection("image input is not supported - provide the mmproj", 500))
    with pytest.raises(ProviderError, match="they will be left out"):
        await Chat(gateway, "llamacpp:gpt-4o").say()
    assert not gateway.facts("llamacpp:gpt-4o").accepts_images


@pytest.mark.parametrize(
    ("model", "cost"), [("vllm:gpt-6-luna", 0.0), ("openai:unheard-of", None), ("work:a", None)]
)
async def test_local_is_free_and_unknown_is_not(gateway, server, model, cost):
    providers = server.providers() | {"work": ProviderConfig(base_url=server.url)}
    gateway.configure(providers, RetryPolicy())
    assert (await Chat(gateway, model).say()).usage.cost == cost


async def test_the_user_can_give_a_price(gateway, server, override):
    override('[[model]]\nmatch = "a"\ninput_price = 2\noutput_price = 10.0')
    server.script(Answer("abc", input_tokens=500_000))
    assert (await Chat(gateway, "vllm:a").say()).usage.cost == pytest.approx(1.00001)


async def test_the_default_claude_has_a_price_for_each_kind_of_token(gateway, server):
    server.script(Answer("abc", input_tokens=100_003), Answer("abc", input_tokens=100_003))
    chat = Chat(gateway, gateway.default_model("anthropic"))
    assert (await chat.say()).usage.cost == pytest.approx((3 * 2 + 100_000 * 2.5 + 10) / 1e6)
    usage = (await chat.say()).usage
    read, written = usage.cached_tokens, usage.cache_write_tokens
    assert read and usage.cost == pytest.approx((3 * 2 + read * 0.1 + written * 2.5 + 10) / 1e6)


def test_the_manual_covers_every_preset_and_fact_and_its_example_works(gateway, override):
    manual = (Path(__file__).parents[2] / "docs" / "providers.md").read_text()
    names = [each.name for each in fields(Profile)]
    for name, preset in PRESETS.items():
        names += filter(None, (name, preset.base_url, preset.key_env, preset.base_url_env))
    assert [name for name in names if f"`{name}`" not in manual] == []
    assert override(re.search(r"\[\[model]][^`]+", manual)[0]) == []
    assert gateway.facts("vllm:Qwen/Qwen3-VL-8B").context_window == 65_536


@pytest.mark.parametrize(
    "model",
    [
        *(f"{name}:{model}" for name in ("openai", "gemini") for model in PRESETS[name].models),
        *("anthropic:claude-haiku-5-5", "anthropic:claude-opus-5-5", "openai:gpt-5.6"),
    ],
)
async def test_prices_and_their_tier_agree_with_what_is_billed(gateway, server, model):
    facts = await gateway.priced_facts(model)

    async def surcharge(tokens):
        server.script(Answer("ok", input_tokens=tokens))
        usage = (await Chat(gateway, model).say()).usage
        return usage.cost / facts.prices.cost(usage)

    assert facts.prices.cached < facts.prices.input <= facts.prices.cache_write
    assert await surcharge(facts.price_tier_tokens or 900_000) == pytest.approx(1)
    if facts.price_tier_tokens:
        assert await surcharge(facts.price_tier_tokens + 1) > 1.5


async def test_the_tour_is_a_model_that_no_list_offers(gateway, server):
    chat = Chat(gateway, tour.MODEL)
    assert (await chat.say()).stop == "tool_use"
    assert (await gateway.priced_facts(tour.MODEL)).scripted
    assert (await gateway.wire_body(chat.request()))["model"] == tour.MODEL
    assert server.requests == []
    assert "tour" not in [each.name for each in gateway.providers()]


@pytest.mark.parametrize("name", ["o1", "o3", "o3-pro", "o4-mini-2025-04-16", "o3-mini"])
def test_the_o_series_is_known(gateway, name):
    facts = gateway.facts(f"openai:{name}")
    assert (facts.context_window, facts.max_output_tokens) == (200_000, 100_000)
    assert facts.accepts_images == (name != "o3-mini") and "off" not in facts.levels
