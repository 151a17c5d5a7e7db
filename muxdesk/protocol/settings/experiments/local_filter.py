"""The local filter. Its budget is `output.local_filter_bytes`."""

from muxdesk.protocol.settings.declaring import Experiment

EXPERIMENT = Experiment(
    "Local filter",
    "While System 1 is off, finds errors and summaries on this computer, "
    "with no model, key or network.",
    on_by_default=True,
    replays="outputs",
    yields_to=("system1",),
    size_key="output.local_filter_bytes",
)
