"""System 1: a side model as the filter."""

from muxdesk.base.records import record
from muxdesk.conversation.outputs import Filtering
from muxdesk.conversation.thinking import ThinkingLevel
from muxdesk.protocol.settings.declaring import KIB, Experiment, setting


@record
class System1Settings:
    model: str = setting(
        "",
        "The model that reads the output of your commands.",
        guarded=True,
        title="System 1 Model",
        empty="The chat's model",
    )
    thinking: ThinkingLevel = setting(
        "off",
        "Independent of the main model's level. Off is the fastest.",
        title="System 1 Reasoning",
    )
    min_lines: int = setting(
        10,
        "Output with more lines is filtered.",
        0,
        100_000,
        title="Line threshold",
        unit="lines",
        advanced=True,
    )
    min_bytes: int = setting(
        4 * KIB,
        "Larger output is filtered too.",
        0,
        256 * KIB,
        title="Size threshold",
        unit="KiB",
        advanced=True,
    )
    max_kept_lines: int = setting(
        2000,
        "The most lines that System 1 keeps. By default only the size limits it.",
        1,
        2000,
        title="Kept lines",
        unit="lines",
        advanced=True,
    )
    max_kept_bytes: int = setting(
        6 * KIB,
        "The most text that System 1 keeps.",
        KIB,
        256 * KIB,
        title="Kept size",
        unit="KiB",
        advanced=True,
    )
    max_input_bytes: int = setting(
        24 * KIB,
        "A longer log is narrowed locally first.",
        4 * KIB,
        1024 * KIB,
        title="Input size",
        unit="KiB",
        advanced=True,
    )
    timeout_secs: float = setting(
        10.0,
        "How long to wait for its answer.",
        0.1,
        600,
        title="Time-out",
        unit="s",
        advanced=True,
    )
    thinking_timeout_secs: float = setting(
        45.0,
        "How long to wait when its reasoning is on.",
        0.1,
        600,
        title="Time-out with reasoning",
        unit="s",
        advanced=True,
    )


EXPERIMENT = Experiment(
    "System 1",
    "A fast side model reads noisy output and picks the lines that matter.",
    # Also where it was asked and failed.
    claims=lambda trace: isinstance(trace, Filtering) and bool(trace.model),
    method="system1",
    options=System1Settings,
    replays="outputs",
    model_key="system1.model",
    size_key="system1.min_bytes",
    lines_key="system1.min_lines",
)
