"""Random lives of one chat, through the real service and SDKs to the strict server."""

import asyncio
import itertools
import os
import tempfile
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from muxdesk.base.home import Home
from muxdesk.base.resources import prompt
from muxdesk.conversation import events
from muxdesk.conversation.approvals import Decision
from muxdesk.conversation.history import in_context
from muxdesk.conversation.parts import Image, Text
from muxdesk.conversation.thinking import LEVELS
from tests.support.driver import GEMINI, ONE_PER_PROTOCOL, Driver, is_summary_request, until
from tests.support.shell_session import gate
from tests.support.strict_server import Answer, Call, Say, Think

MODELS = st.sampled_from(
    [
        *ONE_PER_PROTOCOL,
        GEMINI,
        "anthropic:claude-haiku-5-5",
        "anthropic:claude-haiku-4-5",
        "openai:gpt-6.1-sol",
        "openrouter:some/model",
        "ollama:qwen3",
    ]
)
CALLS = st.builds(
    lambda call, call_id: Call(*call, id=call_id),
    st.sampled_from(
        [
            ("task_list", {}),
            ("task_list", {}),
            ("bash", {"script": "echo hi"}),
            ("search_history", {"query": "thought"}),
            ("search_history", {"entry": 1}),
            ("bash", {"wrong": "\ud83d"}),
            ("no.such tool", {}),
            ("todo_write", {"todos": [{"content": "Go on", "status": "pending"}]}),
            ("task", {"prompt": "Look", "cheap_model": True}),
            ("task", {"prompt": "Look", "read_only": True, "run_in_background": True}),
            ("bash", {"script": "echo gone; exit 3", "run_in_background": True}),
        ]
    ),
    st.sampled_from([None, None, "functions.bash:0", "x" * 65, "reused"]),
)
CHILD = Call("task", {"prompt": "Look", "run_in_background": True})
THOUGHTS = st.lists(st.sampled_from(["plain", "plain", "empty", "redacted"]), max_size=2)
TEXTS = st.sampled_from(["Words that come in several pieces.", "", " \n"])
STEPS = st.lists(st.tuples(THOUGHTS, TEXTS, st.lists(CALLS, min_size=1, max_size=3)), max_size=2)
ENDINGS = st.sampled_from(["end", "end", "end", "length", "refusal", "quota", "reset", "cut_call"])
USER_PARTS = st.sampled_from(
    [[Text("Go on")], [Text("Half an emoji \ud83d")], [Text("Look"), Image("image/png", "AAAA")]]
)
USUALLY = st.sampled_from([True, True, False])
# Which message. How many there are depends on where a stop fell, which must not steer Hypothesis.
BACK = st.integers(0, 7)
SERIAL = itertools.count()
# The turn is stopped when it has sent this many events, or never.
STOP_AFTER = st.none() | st.integers(0, 20)


class LongChat(RuleBasedStateMachine):
    def __init__(self, server, loop, tally):
        super().__init__()
        self.server, self.run, self.tally = server, loop.run_until_complete, tally
        self.folder = tempfile.TemporaryDirectory()
        self.script = []
        self.key = None
        self.in_order = []
        # The request that the next one must extend.
        self.previous = None
        self.steering = []
        home = Home.at(Path(self.folder.name, "home"))
        server.reset()
        server.write_settings(home)
        server.respond_with(self.respond)
        self.driver = self.run(Driver.start(home, self.folder.name))
        self.driver.set("shelving.keep_results", 1)
        self.driver.set("shelving.min_tokens", 100)
        self.change_keys()

    def teardown(self):
        self.run(self.service.close())
        self.folder.cleanup()
        self.tally["sequences"] += 1

    @property
    def service(self):
        return self.driver.service

    def respond(self, request):
        if request.key != self.key:
            return Answer("Too late.")
        self.in_order.append(request)
        if is_summary_request(request):
            return Answer("A summary.", "The summariser's thought.")
        if is_child(request):
            calls = [] if request.results else [Call("bash", {"script": "echo child"})]
            return Answer(blocks=[*self.thoughts(["plain"]), Say("A report."), *calls])
        return self.script.pop(0) if self.script else Answer("ok")

    def thoughts(self, kinds):
        return [
            Think("" if kind == "empty" else f"thought-{next(SERIAL)}", kind == "redacted")
            for kind in kinds
        ]

    def messages(self, role):
        return [message for message in self.driver.branch(self.session) if message.role == role]

    def turn(self, start, stop_after=None):
        async def drive():
            seen, stopping = itertools.count(), []

            def react(event):
                count = next(seen)
                if count in self.steering:
                    steer = self.service.chat.steer(self.session, [Text("Not like that")])
                    stopping.append(asyncio.create_task(steer))
                if count == stop_after:
                    stopping.append(asyncio.create_task(self.service.chat.stop(self.session)))
                if isinstance(event, events.ApprovalRequested):
                    answer = self.service.chat.answer(
                        self.session, event.request.id, Decision("once")
                    )
                    stopping.append(asyncio.create_task(answer))

            unsubscribe = self.service.events.subscribe(react)
            await start
            await self.driver.ended(self.session)
            # A steering message that came too late starts a turn of its own.
            while stopping:
                await stopping.pop()
                await self.service.chat.wait(self.session)
            ended = await self.driver.ended(self.session)
            unsubscribe()
            return ended

        ended = self.run(drive())
        self.script, self.steering = [], []
        self.tally[ended.outcome] += 1
        assert (
            ended.failure is None
            or ended.failure.kind in ("quota", "empty")
            or any(words in ended.failure.message for words in ("declined", "freed too little"))
        )
        if ended.outcome == "stopped":
            self.change_keys()

    def change_keys(self):
        """A stopped request can reach the server late. Its old key then gives it away."""
        self.key = f"key-{next(SERIAL)}"
        for provider in self.server.providers():
            self.service.core.keys.set(provider, self.key)

    def carry_on(self, wanted):
        """Only a request shows whether a change did harm, so most changes are followed by one."""
        if wanted:
            self.send_a_thoughtful_tool_turn([Call("task_list")], None)

    def update(self, **changes):
        self.run(self.service.sessions.update(self.session, **changes))

    @initialize(model=MODELS, access=st.sampled_from(["full", "ask"]))
    def open_session(self, model, access):
        self.session = self.run(self.driver.session(model, access=access))
        self.carry_on(True)

    @rule(parts=USER_PARTS, steps=STEPS, last=THOUGHTS, text=TEXTS, ending=ENDINGS, stop=STOP_AFTER)
    def send(self, parts, steps, last, text, ending, stop):
        for kinds, said, calls in steps:
            self.script.append(
                Answer(blocks=[*self.thoughts(kinds), *([Say(said)] if said else []), *calls])
            )
        blocks = [*self.thoughts(last), *([Say(text)] if text else [])]
        if ending == "cut_call":
            self.script.append(
                Answer(blocks=[*blocks, Call("bash", '{"script": "ec')], stop="length")
            )
        elif ending in ("quota", "reset"):
            self.script.append(Answer(blocks=blocks, fault=ending))
        else:
            self.script.append(Answer(blocks=blocks, stop=None if ending == "end" else ending))
        self.turn(self.service.chat.send(self.session, parts), stop)
        if ending == "refusal":
            # A refused turn leaves the context on purpose.
            self.every_request_is_sound()
            self.previous = None

    @rule(calls=st.lists(CALLS, min_size=1, max_size=3), stop=STOP_AFTER)
    def send_a_thoughtful_tool_turn(self, calls, stop):
        step = (["plain"], "Looking.", calls)
        self.send([Text("Do it")], [step], ["plain"], "Done.", "end", stop)

    @rule(calls=st.lists(CALLS, min_size=1, max_size=2), stop=st.none() | st.integers(10, 40))
    def overflow_in_the_middle_of_a_tool_loop(self, calls, stop):
        long_step = Answer(blocks=[*self.thoughts(["plain"]), Say("Words. " * 400), *calls])
        long_step.chunk_chars = 9999
        self.script += [long_step, Answer(fault="overflow")]
        self.send_a_thoughtful_tool_turn(calls, stop)

    @rule(stop=st.none() | st.integers(10, 60), undo=st.booleans(), go=USUALLY)
    def shelve_in_the_middle_of_a_tool_loop(self, stop, undo, go):
        self.driver.set("experiments.shelving", True)
        long_call = Call("bash", {"script": f"seq 4000 # {'long ' * 200}"})
        for _ in range(3):
            self.script.append(Answer(blocks=[*self.thoughts(["plain"]), long_call]))
            self.script[-1].chunk_chars = 9999
        self.send_a_thoughtful_tool_turn([Call("task_list")], stop)
        self.every_request_is_sound()
        if undo and (batches := in_context(self.driver.branch(self.session)).shelvings):
            self.run(self.service.compaction.unshelve(self.session, batches[-1].id))
            self.previous = None
        self.carry_on(go)

    @rule(
        at=st.lists(st.integers(3, 25), min_size=1, max_size=2),
        calls=st.lists(CALLS, min_size=1, max_size=2),
        stop=st.none() | st.integers(10, 40),
    )
    def steer_in_the_middle_of_a_tool_loop(self, at, calls, stop):
        self.steering = at
        self.script.append(Answer(blocks=[*self.thoughts(["plain"]), Call("task_list")]))
        self.send_a_thoughtful_tool_turn(calls, stop)

    @rule(stop=STOP_AFTER, go=USUALLY)
    def run_a_command_as_the_user(self, stop, go):
        self.turn(self.service.chat.run_command(self.session, "echo mine"), stop)
        self.carry_on(go)

    @rule()
    def be_woken_by_a_job(self):
        job = {
            "script": f"{gate('wake')}; rm wake",
            "run_in_background": True,
            "wake_on_exit": True,
        }
        self.send_a_thoughtful_tool_turn([Call("bash", job)], None)
        self.every_request_is_sound()

        async def end_the_job():
            if await self.service.jobs.running():
                Path(self.folder.name, "wake").touch()
                await until(lambda: not self.service._runtimes.running_jobs())
                await asyncio.sleep(0.01)

        self.turn(end_the_job())

    @rule(model=MODELS, go=USUALLY)
    def switch_model(self, model, go):
        self.update(model=model)
        self.previous = None
        self.carry_on(go)

    @rule(level=st.sampled_from(LEVELS), go=USUALLY)
    def change_level(self, level, go):
        self.update(thinking=level)
        self.carry_on(go)

    @rule(access=st.sampled_from(["plan", "ask", "full"]), go=USUALLY)
    def change_access(self, access, go):
        self.update(access=access)
        self.carry_on(go)

    @rule(tools=st.sampled_from([None, ("bash",), ("bash", "task_list"), ()]), go=USUALLY)
    def change_tools(self, tools, go):
        self.update(tools=tools)
        self.previous = None
        self.carry_on(go)

    @rule(go=USUALLY)
    def restart(self, go):
        self.run(self.driver.restart())
        self.change_keys()
        self.carry_on(go)

    @rule()
    def resume(self):
        self.turn(self.service.chat.resume(self.session))

    @rule(back=BACK)
    def edit(self, back):
        self.previous = None
        message = self.pick(back, self.messages("user"))
        self.turn(self.service.chat.edit(self.session, message.id, [Text("Edited")]))

    @rule(back=BACK, model=st.none() | MODELS)
    def regenerate(self, back, model):
        if replies := self.messages("assistant"):
            self.previous = None
            self.turn(
                self.service.chat.regenerate(self.session, self.pick(back, replies).id, model)
            )

    @rule(back=BACK, go=USUALLY)
    def fork(self, back, go):
        self.previous = None
        message = self.pick(back, self.driver.branch(self.session))
        self.session = self.run(self.service.sessions.fork(self.session, message.id)).id
        self.carry_on(go)

    @rule(
        times=st.integers(1, 2),
        model=st.none() | MODELS,
        then=st.sampled_from(["", "", "undo", "edit"]),
        go=USUALLY,
    )
    def compact(self, times, model, then, go):
        # A fork at the first message leaves nothing to summarise.
        if len(self.messages("user")) == len(self.driver.branch(self.session)):
            self.carry_on(True)
            self.every_request_is_sound()
        self.previous = None
        compaction = self.service.compaction
        for _ in range(times):
            divider = self.run(compaction.compact(self.session, model=model))
        if then == "undo":
            self.run(compaction.undo(self.session, divider.id))
        elif then == "edit":
            self.run(compaction.edit_summary(self.session, divider.id, "Edited summary"))
        sent = len(self.server.requests)
        self.carry_on(go)
        if then != "undo":
            first = [each for each in self.server.requests[sent:] if each.key == self.key][:1]
            assert not any(request.reasoning_from for request in first)

    def pick(self, back, messages):
        return messages[-1 - back % len(messages)]

    @invariant()
    def every_request_is_sound(self):
        assert self.server.rejections == []
        while self.in_order:
            request = self.in_order.pop(0)
            self.tally["requests"] += 1
            self.tally["with reasoning"] += bool(request.reasoning_from)
            assert request.reasoning_from <= {request.model_id}
            plain = str([item.block for item in request.items if not item.is_reasoning])
            assert "thought-" not in plain
            if is_child(request):
                self.tally["children"] += 1
                assert "Do it" not in request.text
                continue
            self.tally["steered"] += "Not like that" in request.text
            self.tally["with job news"] += "Background task" in request.text
            if is_summary_request(request):
                self.tally["summaries"] += 1
                assert not any(item.is_reasoning for item in request.items)
                self.previous = None
                continue
            if self.previous and stubs_in(request) > stubs_in(self.previous):
                self.tally["shelvings"] += 1
                assert not request.reasoning_from
                self.previous = None
            assert self.previous is None or request.extends(self.previous)
            self.previous = request


def is_child(request):
    return prompt("subagent") in request.system


def stubs_in(request):
    return str([item.block for item in request.items]).count("[Shelved: ")


def run_sequences(server, count):
    loop, tally = asyncio.new_event_loop(), Counter()
    try:
        run_state_machine_as_test(
            lambda: LongChat(server, loop, tally),
            # Where a stop falls differs between runs, so shrinking a failure only times out.
            settings=settings(max_examples=count, stateful_step_count=14, phases=[Phase.generate]),
        )
    finally:
        loop.run_until_complete(loop.shutdown_default_executor())
        loop.close()
    print(dict(tally))
    assert all(tally[name] for name in ("done", "stopped", "with reasoning", "summaries"))


def test_no_request_is_rejected_and_no_reasoning_leaks(server):
    run_sequences(server, 12)


@pytest.mark.parametrize("model", [*ONE_PER_PROTOCOL, GEMINI])
def test_the_changes_that_a_dozen_random_sequences_may_miss(server, model):
    loop = asyncio.new_event_loop()
    chat = LongChat(server, loop, Counter())
    steps = (
        lambda: chat.open_session(model, "full"),
        lambda: chat.change_tools(("bash", "task_list"), go=True),
        lambda: chat.send([Text("Think")], [], ["plain"], "", "end", stop=None),
        lambda: chat.send([Text("Cut")], [], ["plain"], "Half", "reset", stop=4),
        lambda: chat.change_tools(None, go=False),
        lambda: chat.shelve_in_the_middle_of_a_tool_loop(None, undo=False, go=False),
        lambda: chat.steer_in_the_middle_of_a_tool_loop([8], [CHILD], None),
        lambda: chat.run_a_command_as_the_user(None, go=True),
        chat.be_woken_by_a_job,
        lambda: chat.restart(go=True),
        lambda: chat.shelve_in_the_middle_of_a_tool_loop(None, undo=True, go=True),
        lambda: chat.overflow_in_the_middle_of_a_tool_loop([Call("task_list")], stop=None),
        lambda: chat.compact(1, None, "", go=True),
        lambda: chat.switch_model("openai:gpt-6.1-sol", go=True),
        lambda: chat.switch_model(model, go=True),
    )
    try:
        for step in steps:
            step()
            chat.every_request_is_sound()
        assert chat.tally["shelvings"] >= 2
        assert all(chat.tally[name] for name in ("children", "steered", "with job news"))
    finally:
        chat.teardown()
        loop.run_until_complete(loop.shutdown_default_executor())
        loop.close()


@pytest.mark.slow
@pytest.mark.timeout(0)
def test_the_same_over_many_sequences(server):
    run_sequences(server, int(os.environ.get("SEQUENCES", "2000")))
