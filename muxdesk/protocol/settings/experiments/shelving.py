"""Shelving: stubs in place of old results."""

from muxdesk.base.records import record
from muxdesk.conversation.messages import Shelving
from muxdesk.conversation.usage import CacheMiss
from muxdesk.protocol.settings.declaring import Experiment, Trace, setting


@record
class ShelvingSettings:
    keep_results: int = setting(
        8, "How many recent results are never shelved.", 0, 1000, title="Recent results"
    )
    min_tokens: int = setting(
        8000,
        "A batch must free at least this much.",
        100,
        1_000_000,
        title="Smallest batch",
        unit="tokens",
    )
    horizon: int = setting(
        30,
        "A batch must pay for the cache that it breaks within this many requests.",
        1,
        1000,
        title="Pays back within",
        unit="requests",
    )


def _claims(trace: Trace) -> bool:
    broke_cache = isinstance(trace, CacheMiss) and trace.reason == "shelving"
    return broke_cache or isinstance(trace, Shelving)


EXPERIMENT = Experiment(
    "Shelving",
    "Periodically replaces old tool results with short stubs, which the model can fetch again.",
    claims=_claims,
    options=ShelvingSettings,
    replays="requests",
)
