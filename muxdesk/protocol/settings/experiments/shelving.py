"""Shelving: stubs in place of old results."""

from muxdesk.base.records import record
from muxdesk.protocol.settings.declaring import Experiment, setting


@record
class ShelvingSettings:
    keep_results: int = setting(
        8, "So many of the latest results always stay.", 0, 1000, title="Recent results"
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
        "A batch must pay for the cache that it breaks within so many requests.",
        1,
        1000,
        title="Pays back within",
        unit="requests",
    )


EXPERIMENT = Experiment(
    "Shelving",
    "Now and then replaces old tool results with short stubs, which the model can fetch again.",
    options=ShelvingSettings,
    replays="requests",
)
