"""The local filter. Its budget is `output.local_filter_bytes`."""

from muxdesk.conversation.outputs import Filtering
from muxdesk.protocol.settings.declaring import Experiment, Trace


def _claims(trace: Trace) -> bool:
    if not isinstance(trace, Filtering) or trace.model:
        return False
    # The ranker also outlines data that is too large to send, whatever the experiments.
    return trace.method == "ranker" and trace.kind in ("noise", "mixed", None)


EXPERIMENT = Experiment(
    "Local filter",
    "Finds errors and summaries in noisy output on this computer, with no model, key or network.",
    claims=_claims,
    on_by_default=True,
    method="ranker",
    replays="outputs",
    yields_to=("system1",),
    size_key="output.local_filter_bytes",
)
