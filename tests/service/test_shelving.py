import json
import re
from dataclasses import replace

import pytest

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.messages import Message
from muxdesk.conversation.models import ModelFacts, Prices
from muxdesk.conversation.outputs import FileChange
from muxdesk.conversation.parts import Text, ToolCall, ToolResult
from muxdesk.conversation.usage import Usage
from muxdesk.protocol.settings.experiments.shelving import ShelvingSettings
from muxdesk.service.compaction.shelving import next_batch
from muxdesk.service.compaction.stubs import StubWriter
from tests.support.driver import ONE_PER_PROTOCOL
from tests.support.strict_server import Answer, Call

FACTS = ModelFacts("a:m", "anthropic", 10**6, 1000, (), True, cache_secs=300)
OPTIONS = ShelvingSettings(keep_results=2, min_tokens=1000)


def source(name):
    return "".join(f"def load_{name}_{n}(shelf):\n    return shelf.take({n})\n" for n in range(150))


def chat(*steps, words=""):
    """Each step is a tool's name, its arguments and the fields of its result."""
    branch = [Message("user", (Text("Fix it" + words),))]
    for at, (name, arguments, fields) in enumerate(steps):
        call = ToolCall(str(at), name, json.dumps(arguments))
        branch.append(Message("assistant", (call,), model="a:m", usage=Usage(), created_at=0))
        branch.append(Message("tool", (ToolResult(call.id, name, **fields),)))
    return [replace(message, depth=depth) for depth, message in enumerate(branch)]


def read(name, tool="file_read"):
    return tool, {"path": f"src/{name}.py"}, {"content": source(name)}


def shelved_depths(branch, facts=FACTS, options=OPTIONS, now=0, **more):
    batch = next_batch(branch, facts, options, now=now, **more)
    ids = {stub.message_id for stub in batch.shelving.stubs} if batch else ()
    return [message.depth for message in branch if message.id in ids]


def test_a_batch_waits_until_it_pays_at_the_models_cache_prices():
    branch = chat(*map(read, "abcdef"))
    priced = lambda cached: replace(FACTS, prices=Prices(1, 5, cached, 1.25))  # noqa: E731
    assert shelved_depths(branch, priced(0.05)) == []
    assert shelved_depths(branch, priced(0.5)) == [2, 4, 6, 8]


@pytest.mark.parametrize(
    "moment", [{"now": 301}, {"facts": replace(FACTS, id="a:other")}, {"compacts_at": 5000}]
)
def test_a_cache_that_is_lost_anyway_is_a_free_moment(moment):
    branch = chat(*map(read, "abcd"))
    assert shelved_depths(branch) == []
    assert shelved_depths(branch, **moment) == [2, 4]


def test_declared_tools_files_in_work_denials_and_unread_results_stay():
    change = FileChange("/p/src/b.py", "", "1", "2")
    edit = "file_edit", {"path": "src/b.py"}, {"content": "Edited.", "change": change}
    denied = "bash", {}, {"content": source("reason"), "status": "denied"}
    branch = chat(read("a"), read("b"), read("c", "plan"), denied, read("d"), edit, read("e"))
    options = replace(OPTIONS, keep_results=0)
    assert shelved_depths(branch, options=options, now=999, kept_tools={"plan"}) == [2, 10]


@pytest.mark.parametrize("name", ["cart", "café", "注文"])
def test_a_file_in_work_stays_however_a_call_spells_its_path(name):
    wrote = {"content": "Wrote it.", "change": FileChange(f"/p/src/{name}.py", "", "1", "2")}
    write = "file_write", {"content": source("new"), "path": f"src/{name}.py"}, wrote
    branch = chat(read(name), write, *map(read, "wxyz"))
    assert shelved_depths(branch, now=999) == [6, 8]


def test_a_stub_says_what_it_was_and_how_to_get_it_back():
    failed = {"content": f"{source('x')}E   KeyError: error in tax\n1 failed", "status": "error"}
    write = "file_write", {"path": "new.py", "content": source("new")}, {"content": "Wrote it."}
    branch = chat(read("cart"), ("bash", {}, failed), write, read("y"), read("z"))
    of_read, of_run, of_write = next_batch(branch, FACTS, OPTIONS, now=999).shelving.stubs
    assert of_read.text.startswith("[Shelved: 300 lines, in search_history(entry=2)]\n")
    assert "Defines: load_cart_0 load_cart_1 " in of_read.text and len(of_read.text) < 900
    assert "Says: E KeyError: error in tax\nEnds: 1 failed" in of_run.text
    arguments = json.loads(of_write.text)
    assert arguments["path"] == "new.py" and "search_history(entry=5)" in arguments["content"]


@pytest.fixture
def work(driver, server, tmp_path):
    driver.set("experiments.shelving", True)
    driver.set("shelving.keep_results", 2)

    async def read_many(model=ONE_PER_PROTOCOL[0], count=14, **options):
        for n in range(count):
            (tmp_path / f"{n}.py").write_text(source(f"part{n}"))
            server.script(Answer("", f"thought-{n}", [Call("bash", {"script": f"cat {n}.py"})]))
        session = await driver.session(model, **options)
        assert (await driver.say(session, "Never use tabs")).outcome == "done"
        return session

    return read_many


async def call(driver, server, session, name, **arguments):
    server.script(Answer(calls=[Call(name, arguments)]))
    await driver.say(session)
    return driver.results(session)[-1]


def batches(driver, session):
    return [message for message in driver.branch(session) if message.shelving]


@pytest.mark.parametrize("model", ONE_PER_PROTOCOL)
async def test_only_a_batch_rewrites_a_request_and_a_stub_fetches_its_result(
    driver, server, work, model
):
    session = await work(model)
    pairs = zip(server.requests, server.requests[1:], strict=False)
    rewrites = [later for earlier, later in pairs if not later.extends(earlier)]
    assert 0 < len(rewrites) == len(batches(driver, session)) <= 3
    assert server.rejections == [] and not any(each.reasoning_from for each in rewrites)
    last = server.requests[-1].text
    assert "Never use tabs" in last and "load_part13_149" in last and "load_part0_149" not in last
    entry = int(re.search(r"search_history\(entry=(\d+)\)", last)[1])
    fetched = await call(driver, server, session, "search_history", entry=entry)
    assert fetched.content == driver.results(session)[0].content


async def test_undo_lasts_through_a_restart_a_free_moment_and_a_regenerate(driver, server, work):
    session = await work()
    reply = driver.branch(session)[-1]
    await driver.service.compaction.unshelve(session, batches(driver, session)[0].id)
    with pytest.raises(MuxdeskError, match="back already"):
        await driver.service.compaction.unshelve(session, batches(driver, session)[0].id)
    await driver.restart()
    await driver.service.chat.regenerate(session, reply.id, ONE_PER_PROTOCOL[1])
    await driver.ended(session)
    assert "load_part0_149" in server.requests[-1].text


async def test_an_imported_chat_keeps_its_stubs(driver, server, work, tmp_path):
    await driver.service.sessions.export(await work(), tmp_path / "chat.json", "json")
    driver.set("experiments.shelving", False)
    await driver.say((await driver.service.sessions.import_file(tmp_path / "chat.json")).id)
    sent = server.requests[-1].text
    assert "search_history(entry=2)" in sent and "load_part0_149" not in sent


@pytest.mark.parametrize("way", ["waited for", "awaited", "awaited with a job"])
async def test_a_sub_agents_report_stays(driver, server, work, way):
    report = Answer("It is in a.py. " * 200 + "End of the report", chunk_chars=9999)
    server.respond_with(lambda request: None if "Never use tabs" in request.text else report)
    calls = [Call("task", {"prompt": "Find it", "run_in_background": way != "waited for"})]
    if way == "awaited with a job":
        calls.append(Call("bash", {"script": "true", "run_in_background": True}))
    server.script(Answer(calls=calls + [Call("task_await", {})] * (way != "waited for")))
    await work()
    last = server.requests[-1].text
    assert "End of the report" in last and "load_part0_149" not in last


async def test_nothing_is_shelved_for_a_model_that_could_not_fetch_it(driver, work):
    assert not batches(driver, await work(tools=("bash",)))


async def test_an_argument_that_copies_a_stub_is_refused(driver, server, tmp_path):
    content = "def a():[Shelved: 900 more characters in search_history(entry=5). Defines: a]"
    session = await driver.session()
    result = await call(driver, server, session, "file_write", path="a.py", content=content)
    assert "stub" in result.content and not (tmp_path / "a.py").exists()


async def test_search_finds_what_was_filtered_out_and_summarised_but_no_reasoning(driver, server):
    session = await driver.session()
    server.script(
        Answer("", "a private heron", [Call("bash", {"script": "seq -f 'step %g' 9000"})])
    )
    await driver.say(session, "The heron is called Ada")
    for _ in range(4):
        await driver.say(session)
    await driver.service.compaction.compact(session)
    log_id = driver.results(session)[0].log_id
    found = (await call(driver, server, session, "search_history", query="4711 STEP")).content
    assert f"bash seq -f 'step %g' 9000; lines of {log_id}\n  4711| step 4711" in found
    found = (await call(driver, server, session, "search_history", query="heron")).content
    assert found == "entry 0, user\n  1| The heron is called Ada"
    fetched = await call(driver, server, session, "search_history", entry=1)
    assert fetched.content == "[Call of bash]\nscript: seq -f 'step %g' 9000"


@pytest.mark.parametrize(
    "query",
    ["Which port did we choose for the billing service?", "billing|invoicing", r"\bport.*billing"],
)
async def test_search_ranks_partial_matches(driver, server, query):
    session = await driver.session()
    await driver.say(session, "Billing listens on port 8123")
    for n in range(4):
        await driver.say(session, f"Did the service report {n} go out?")
    found = (await call(driver, server, session, "search_history", query=query)).content
    assert found.startswith("entry 0, user\n  1| Billing listens on port 8123")


async def test_each_alternative_is_found_however_common_the_other(driver, server):
    session = await driver.session()
    await call(driver, server, session, "bash", script="seq -f 'step %g' 9000; echo heron")
    found = (await call(driver, server, session, "search_history", query="step|heron")).content
    assert "9001| heron" in found and "1| step 1" in found


@pytest.mark.parametrize(("tools", "is_told"), [(None, True), (("bash",), False)])
async def test_after_a_compaction_the_model_hears_of_the_search(driver, server, tools, is_told):
    session = await driver.session(tools=tools)
    for _ in range(4):
        await driver.say(session)
    await driver.service.compaction.compact(session)
    await driver.say(session)
    assert ("search_history finds it" in server.requests[-1].text) == is_told


OUTCOMES = {
    "pytest": (
        "t.py F.\n===== FAILURES =====\n____ test_tax ____\nE   assert 1 == 2\n"
        "==== short test summary info ====\nFAILED t.py::test_tax - assert 1 == 2\n"
        "===== 1 failed, 8 passed in 0.1s =====",
        "Says: FAILED t.py::test_tax - assert 1 == 2\nEnds: 1 failed, 8 passed in 0.1s",
    ),
    "a watcher": (
        "⎯⎯ Failed Tests 1 ⎯⎯\n FAIL  a.test.ts > cart > adds\n Test Files  1 failed (1)\n"
        "      Tests  1 failed | 7 passed (8)\n FAIL  Tests failed. Watching for file changes...\n"
        "       press h to show help, press q to quit",
        "Says: FAIL a.test.ts > cart > adds\nEnds: Tests 1 failed | 7 passed (8)",
    ),
    "a listing": (
        "total 12\ndrwxr-xr-x 2 dev dev 4096 Mar  4 10:00 assets\n"
        + "".join(f"-rw-r--r-- 1 dev dev 2031 Mar  4  2030 {name}.py\n" for name in "abc"),
        "Starts: assets\nFiles: a.py b.py c.py",
    ),
}


@pytest.mark.parametrize(("content", "outcome"), OUTCOMES.values(), ids=list(OUTCOMES))
def test_a_stub_names_the_outcome(content, outcome):
    message = Message("tool", (ToolResult("call", "bash", content + "\n" * 400),))
    stub = StubWriter([message], {(message.id, 0)}).stub(message, 0).text
    assert outcome in stub and "rwx" not in stub


async def test_a_long_entry_comes_in_pages(driver, server):
    driver.set("output.asked_bytes", 1024)
    session = await driver.session()
    await driver.say(session, text := "né" * 900)
    first = (await call(driver, server, session, "search_history", entry=0)).content
    page, offset = re.fullmatch(r"(.*)\n\[Go on with entry=0, offset=(\d+)\]", first).groups()
    rest = await call(driver, server, session, "search_history", entry=0, offset=int(offset))
    assert page + rest.content == text
