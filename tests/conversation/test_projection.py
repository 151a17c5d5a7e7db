import json
import re
from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from muxdesk.conversation.codec import from_plain, to_plain
from muxdesk.conversation.history import after_steps, in_context
from muxdesk.conversation.messages import Compaction, Message, Notice
from muxdesk.conversation.models import ModelFacts
from muxdesk.conversation.parts import Attachment, Image, Reasoning, Text, ToolCall, ToolResult
from muxdesk.conversation.projection import CONTINUE, MAX_IMAGES, NO_RESULT, Projector, project
from muxdesk.conversation.requests import ToolSpec

BOUND = ModelFacts("a:bound", "anthropic", 10**5, 1000, ("low", "high"), True, prefix_bound=True)
FREE = ModelFacts("o:free", "responses", 10**5, 1000, ("off", "high"), True)
BLIND = ModelFacts("c:blind", "chat", 10**5, 1000, ("off",), False)
PICTURE = Image("image/png", "AAAA", "shot.png")


def send(branch, target=BOUND, system="system", **options):
    return project(branch, target, system=system, thinking="high", **options)


def user(*parts):
    return Message("user", tuple(Text(p) if isinstance(p, str) else p for p in parts))


def reply(branch, target, *parts, stop="end"):
    """The branch with a reply, stamped as the service stamps it."""
    stamp = {"model": target.id, "fingerprint": send(branch, target).fingerprint}
    stamped = tuple(replace(p, **stamp) if isinstance(p, Reasoning) else p for p in parts)
    return [*branch, Message("assistant", stamped, model=target.id, stop=stop)]


def result(call_id, content="out", **more):
    return Message("tool", (ToolResult(call_id, "bash", content, **more),))


def parts_of(request, kind):
    return [part for m in request.messages for part in m.parts if isinstance(part, kind)]


def thoughtful(target):
    thought = Reasoning("private", {"signature": "s"})
    call = ToolCall("c1", "bash", "{}", item_id="fc_1", signature="sig")
    text = Text("Looking.", item_id="msg_1", phase="commentary")
    return [*reply([user("hi")], target, thought, text, call, stop="tool_use"), result("c1")]


def test_the_same_model_gets_its_reasoning_back_with_all_metadata():
    branch = thoughtful(FREE)
    assert send(branch, FREE).messages[1].parts == branch[1].parts


@pytest.mark.parametrize(
    "options",
    [
        {"target": BOUND},
        {"target": replace(FREE, id="o:other")},
        {"target": FREE, "strip_reasoning": True},
    ],
)
def test_reasoning_goes_whole_and_takes_its_item_ids_with_it(options):
    sent = repr(send(thoughtful(FREE), **options).messages)
    assert "Looking." in sent
    assert not re.search("private|fc_1|msg_1|'sig'", sent)


@pytest.mark.parametrize("change", [{"system": "new"}, {"tools": [ToolSpec("t", "d", {})]}])
def test_a_changed_prefix_voids_reasoning_only_where_it_is_bound(change):
    assert parts_of(send(thoughtful(BOUND)), Reasoning)
    assert not parts_of(send(thoughtful(BOUND), **change), Reasoning)
    assert parts_of(send(thoughtful(FREE), FREE, **change), Reasoning)


def test_reasoning_survives_a_detour_through_another_model():
    branch = reply(thoughtful(BOUND), FREE, Reasoning("other"), Text("Done."))
    branch = reply([*branch, user("more")], BOUND, Reasoning("again"), Text("Yes."))
    sent = parts_of(send([*branch, user("and")]), Reasoning)
    assert [part.text for part in sent] == ["private", "again"]


@pytest.mark.parametrize(
    "parts",
    [
        (Reasoning("a"), Text(" "), Reasoning("b"), Text("x")),
        (Text("x"), Reasoning("a")),
        (Text("x"), Reasoning("a"), Text("")),
        (Reasoning("\ud800"), Text("x")),
    ],
)
def test_reasoning_that_cannot_go_back_unchanged_does_not_go_back(parts):
    request = send([*reply([user("hi")], BOUND, *parts), user("more")])
    assert request.messages[1].parts == (Text("x"),)


def test_dropped_reasoning_stays_dropped_but_later_reasoning_returns():
    branch = [*thoughtful(FREE), Message("notice", notice=Notice("reasoning_dropped"))]
    branch = reply(branch, FREE, Reasoning("later"), Text("ok"))
    assert [p.text for p in parts_of(send([*branch, user("x")], FREE), Reasoning)] == ["later"]


def test_results_follow_their_calls_in_order_and_none_is_missing_or_orphaned():
    calls = [ToolCall(name, "bash", "{}") for name in "abc"]
    branch = [
        *reply([user("hi"), result("a")], BOUND, *calls),
        result("c", "C"),
        result("z"),
        result("a", ""),
    ]
    sent = [(r.call_id, r.content) for r in parts_of(send(branch), ToolResult)]
    assert sent == [("a", "(no output)"), ("b", NO_RESULT), ("c", "C")]


@pytest.mark.parametrize("raw", ['{"script": "ls', "[1]", "", '{"n": NaN}', "[" * 5000])
def test_broken_arguments_replay_as_an_empty_object(raw):
    request = send(reply([user("hi")], BOUND, ToolCall("c", "bash", raw)))
    assert parts_of(request, ToolCall)[0].arguments == "{}"


def test_a_text_only_model_is_told_of_images_and_gets_none():
    branch = [
        *reply([user(PICTURE)], BLIND, ToolCall("c", "f", "{}")),
        result("c", images=(PICTURE,)),
    ]
    for request in (send(branch, BLIND), send(branch, strip_media=True)):
        assert "AAAA" not in repr(request)
        assert repr(request).count("shot.png") == 2
    assert repr(send(branch)).count("AAAA") == 2


def test_only_the_newest_images_are_sent():
    images = [replace(PICTURE, name=str(n)) for n in range(MAX_IMAGES + 3)]
    assert parts_of(send([user(*images)]), Image) == images[3:]


def test_old_images_go_in_batches_and_never_before_they_are_seen():
    branch, before, rewrites = [], (), []
    for count in range(1, 46):
        branch.append(user(replace(PICTURE, name=str(count))))
        request = send(branch)
        rewrites += [count] * (request.messages[: len(before)] != before)
        assert len(parts_of(request, Image)) <= MAX_IMAGES
        branch, before = reply(branch, BOUND, Text("Seen")), request.messages
    assert rewrites == [21, 32, 43]
    many = [replace(PICTURE, name=f"new {n}") for n in range(15)]
    assert parts_of(send([*branch, user(*many)]), Image) == many


def test_tool_output_is_capped_only_on_request():
    branch = [*reply([user("hi")], BOUND, ToolCall("c", "bash", "{}")), result("c", "x" * 900)]
    assert len(parts_of(send(branch), ToolResult)[0].content) == 900
    assert len(parts_of(send(branch, tool_output_max_chars=100), ToolResult)[0].content) <= 100


def test_a_summary_can_be_edited_and_undone():
    branch = [*thoughtful(FREE), user("latest")]
    record = Compaction(branch[1].id, 9, 1, "log_1")
    summary = Message("compaction", (Text("first draft"),), compaction=record)
    edit = Message("notice", (Text("better"),), notice=Notice("summary_edited", summary.id))
    undo = Message("notice", notice=Notice("compaction_undone", summary.id))

    compacted = send([*branch, summary], FREE)
    assert [m.role for m in compacted.messages] == ["user", "assistant", "tool", "user"]
    assert re.search("first draft.*log_1", compacted.messages[0].text, re.DOTALL)
    assert not parts_of(compacted, Reasoning)
    assert "better" in send([*branch, summary, edit], FREE).messages[0].text
    assert send([*branch, summary, edit, undo], FREE) == send(branch, FREE)


TEXTS = st.text(st.characters() | st.sampled_from(["\ud83d", "\ude00", " ", "\0"]), max_size=6)
IDS = st.sampled_from(["a", "b", "", "functions.bash:0", "x" * 65, "x" * 66])
ARGUMENTS = st.sampled_from(["{}", "{", '{"a": "\\ud83d"}', '{"a": "\ud83d"}', "1"])
REPLY_PARTS = st.one_of(
    st.builds(Text, TEXTS),
    st.builds(Reasoning, TEXTS, model=st.just(FREE.id), fingerprint=st.just("f")),
    st.builds(ToolCall, IDS, TEXTS, ARGUMENTS),
)
USER_PARTS = st.builds(Text, TEXTS) | st.builds(Attachment, TEXTS, TEXTS) | st.just(PICTURE)
MESSAGES = st.one_of(
    st.lists(USER_PARTS, max_size=3).map(lambda parts: user(*parts)),
    st.lists(REPLY_PARTS, max_size=4).map(
        lambda parts: Message("assistant", tuple(parts), model=FREE.id, stop="end")
    ),
    st.builds(result, IDS, TEXTS),
)
BRANCHES = st.lists(MESSAGES, max_size=10)


@given(BRANCHES, st.sampled_from([BOUND, FREE, BLIND]))
def test_any_history_becomes_a_valid_request(branch, target):
    request = send(branch, target)
    messages = request.messages
    json.dumps(to_plain(request), ensure_ascii=False).encode()
    assert messages[0].role == "user"
    assert messages[-1].role != "assistant"
    assert all(a.role != "assistant" or b.role != "assistant" for a, b in pairwise(messages))
    assert all(m.parts and not isinstance(m.parts[-1], Reasoning) for m in messages)
    assert all(part.text.strip() for part in parts_of(request, Text))
    ids = [call.id for call in parts_of(request, ToolCall)]
    assert len(set(ids)) == len(ids)
    assert all(re.fullmatch(r"[\w-]{1,40}", each, re.ASCII) for each in ids)
    assert [each.call_id for each in parts_of(request, ToolResult)] == ids
    for call in parts_of(request, ToolCall):
        json.dumps(dict(json.loads(call.arguments)), ensure_ascii=False).encode()
    for index, message in enumerate(messages):
        following = messages[index + 1 : index + 1 + len(message.calls)]
        assert [m.results[0].call_id for m in following] == [call.id for call in message.calls]


@given(BRANCHES, BRANCHES)
def test_a_longer_branch_only_adds_to_the_request(start, rest):
    before = send([*start, user("go")], FREE).messages
    assert send([*start, user("go"), *rest], FREE).messages[: len(before)] == before


REACHING_BACK = st.sampled_from(
    [
        Message("assistant", stop="refusal"),
        Message("notice", (Text("ls"),), notice=Notice("command")),
        Message("notice", notice=Notice("reasoning_dropped")),
        Message("compaction", (Text("So far"),), compaction=Compaction(None, 9, 1, "log_1")),
    ]
)
STEP = st.just([Message("assistant", (ToolCall("a", "bash", "{}"),)), result("a")])
GROWTH = st.lists(STEP | st.lists(MESSAGES | REACHING_BACK, max_size=2), max_size=8)


@given(GROWTH)
def test_projecting_only_what_is_new_gives_the_same_request(growth):
    projector, branch = Projector(), [user("go")]
    for more in growth:
        if branch[-1].role == "tool" and (known := after_steps(in_context(branch), more)):
            assert known == in_context([*branch, *more])
        branch += more
        asked = [*branch, Message("assistant")]
        request, _ = projector.project(asked, FREE, system="system", thinking="high")
        assert request.fingerprint == send(asked, FREE).fingerprint
        assert [m.parts for m in request.messages] == [m.parts for m in send(asked, FREE).messages]


def test_a_branch_that_ends_with_the_model_asks_it_to_go_on():
    assert send(reply([user("hi")], BOUND, Text("Half"))).messages[-1].text == CONTINUE


@given(MESSAGES)
def test_a_message_survives_its_plain_form(message):
    assert from_plain(Message, to_plain(message)) == message
