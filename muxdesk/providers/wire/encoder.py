"""A request's body as bytes, at the cost of only the steps that the last request lacked."""

import json
from dataclasses import replace

from muxdesk.base.records import record
from muxdesk.providers.json_values import Json
from muxdesk.providers.plan import Plan
from muxdesk.providers.wire.adapters import ADAPTERS, Adapter
from muxdesk.providers.wire.cache_markers import marks_blocks

# A larger history is mostly images, and not worth holding twice.
_MAX_KEPT_CHARS = 8 << 20
_encode = json.JSONEncoder(separators=(",", ":"), default=dict, check_circular=False).encode


@record
class _Sent:
    plan: Plan
    # The items of its list of messages, with commas between them.
    items: str
    # The rest of the body, such as the tools, and its text.
    rest: Json
    rest_text: str


class BodyEncoder:
    def __init__(self, adapter: Adapter) -> None:
        self._adapter = adapter
        self._last: _Sent | None = None

    def encode(self, plan: Plan) -> bytes:
        request, field = plan.request, self._adapter.messages_field
        last = self._last if self._last and _continues(plan, self._last.plan) else None
        new = request.messages[len(last.plan.request.messages) if last else 0 :]
        body = self._adapter.body(replace(plan, request=replace(request, messages=new)))
        listed = body.pop(field)
        if last is None:
            items = _encode(listed)[1:-1]
        else:
            steps = [each for each in listed if each.get("role") not in ("system", "developer")]
            items = ",".join([last.items, *map(_encode, steps)])
        rest = last.rest_text if last and last.rest == body else _encode(body)[:-1]
        # Only a chat has a key. A side request would push out what the next step needs.
        if request.cache_key and not marks_blocks(plan):
            self._last = (
                _Sent(plan, items, body, rest) if 0 < len(items) <= _MAX_KEPT_CHARS else None
            )
        return f'{rest},"{field}":[{items}]}}'.encode()


def _continues(plan: Plan, earlier: Plan) -> bool:
    """In every protocol a reply starts a new item, and changes none before it."""
    before, now = earlier.request.messages, plan.request.messages
    return (
        0 < len(before) < len(now)
        and before[-1].role != "assistant"
        and now[len(before)].role == "assistant"
        and (plan.profile, plan.request.system) == (earlier.profile, earlier.request.system)
        and now[: len(before)] == before
    )


ENCODERS = {protocol: BodyEncoder(adapter) for protocol, adapter in ADAPTERS.items()}
