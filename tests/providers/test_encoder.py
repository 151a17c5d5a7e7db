"""A body that is built on the last one is the body that would be built afresh."""

import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from muxdesk.conversation.messages import Message
from muxdesk.conversation.models import ModelFacts
from muxdesk.conversation.parts import Image, Reasoning, Text, ToolCall, ToolResult
from muxdesk.conversation.projection import project
from muxdesk.providers.catalog.profile import Profile
from muxdesk.providers.plan import plan_request
from muxdesk.providers.wire.adapters import ADAPTERS
from muxdesk.providers.wire.encoder import BodyEncoder

FACTS = ModelFacts("a:b", "chat", 10**5, 1000, ("off", "high"), True)
PICTURE = Image("image/png", "AAAA", "shot.png")
THOUGHT = Reasoning("hm", {"signature": "s", "field": "reasoning"}, model="a:b", fingerprint="f")
CALL = Message("assistant", (THOUGHT, ToolCall("a", "bash", '{"n": 1}')), model="a:b", stop="end")
ASK = Message("user", (Text("Go 😀"),))
STEP = [CALL, Message("tool", (ToolResult("a", "bash", "out"),))]
GROWTH = st.sampled_from(
    [
        STEP,
        [CALL, Message("tool", (ToolResult("a", "bash", "other", images=(PICTURE,)),))],
        [Message("assistant", (Text("Done."),)), ASK],
        [Message("user", (Text("And"), PICTURE))],
        [],
    ]
)
PROFILES = st.builds(
    Profile,
    accepts_images=st.booleans(),
    alternates_roles=st.booleans(),
    short_call_ids=st.booleans(),
    marks_cache=st.booleans(),
    cache_marker=st.sampled_from(["request", "block", "both"]),
    takes_system_prompt=st.booleans(),
    omit=st.sampled_from([(), ("is_error", "detail", "reasoning")]),
)
CHANGES = st.sampled_from([None] * 4 + ["system", "profile", "branch"])


def plan_for(branch, profile, system="Be brief.", cache_key="chat"):
    request = project(branch, FACTS, system=system, thinking="off")
    return plan_request(replace(request, cache_key=cache_key), "b", profile)


@pytest.mark.parametrize("protocol", ADAPTERS)
@given(PROFILES, PROFILES, st.lists(st.tuples(GROWTH, CHANGES), max_size=8))
def test_every_body_is_the_one_that_would_be_encoded_whole(protocol, profile, other, steps):
    adapter, branch, system = ADAPTERS[protocol], [ASK], "Be brief."
    encoder = BodyEncoder(adapter)
    for more, change in steps:
        if change == "system":
            system = "" if system else "Be kind."
        elif change == "profile":
            profile, other = other, profile
        elif change == "branch":
            branch = [Message("user", (Text(f"Edit {len(branch)}"),)), *branch[1:]]
        branch += more
        plan = plan_for(branch, profile, system)
        whole = json.dumps(adapter.body(plan), separators=(",", ":"), default=dict)
        assert encoder.encode(plan).decode() == whole


@pytest.mark.parametrize("protocol", ADAPTERS)
def test_only_the_new_step_is_encoded_also_after_a_side_request(protocol):
    adapter, counts = ADAPTERS[protocol], []

    def counting(plan):
        counts.append(len(plan.request.messages))
        return adapter.whole_body(plan)

    encoder = BodyEncoder(replace(adapter, whole_body=counting))
    encoder.encode(plan_for([ASK, *STEP * 5], Profile()))
    encoder.encode(plan_for([ASK], Profile(), "Pick lines.", cache_key=None))
    encoder.encode(plan_for([ASK, *STEP * 6], Profile()))
    assert counts == [11, 1, 2]
