"""Every setting but the experiments', with its default, limits, title and help.

A key is its path through these classes, such as `compaction.auto`. The settings file, the `config`
command, the Settings pages and the reference in docs/ all follow from this module.
"""

from collections.abc import Mapping
from dataclasses import field, fields
from typing import Literal, TypeVar

from muxdesk.base.records import record
from muxdesk.conversation.approvals import AccessMode, ApprovalRule
from muxdesk.conversation.models import ProviderConfig
from muxdesk.conversation.thinking import ThinkingLevel
from muxdesk.protocol.settings.declaring import GUARDED, KIB, setting, table
from muxdesk.protocol.settings.experiments import ExperimentSettings
from muxdesk.protocol.settings.experiments.system1 import System1Settings

T = TypeVar("T")


@record
class OutputSettings:
    local_filter_bytes: int = setting(
        6 * KIB,
        "What the local filter keeps. Smaller output is sent whole. A log with many kinds of "
        "warning and error may get up to three times as much.",
        KIB,
        256 * KIB,
        title="Local filter budget",
        unit="KiB",
        under="experiments.local_filter",
    )
    unfiltered_bytes: int = setting(
        16 * KIB,
        "The most of a noisy log that is sent, even with no filter on.",
        KIB,
        256 * KIB,
        title="Unfiltered output",
        unit="KiB",
    )
    asked_bytes: int = setting(
        48 * KIB,
        "The most that is sent for cat, head, a diff and the like.",
        KIB,
        1024 * KIB,
        title="Deliberate reads",
        unit="KiB",
    )


@record
class CompactionSettings:
    auto: bool = setting(
        True,
        "Compact when the context fills up, even in the middle of a turn.",
        title="Compact automatically",
        section="When",
    )
    threshold_percent: int = setting(
        80,
        "The share of the context window at which that happens.",
        10,
        95,
        title="Threshold",
        unit="%",
        under="compaction.auto",
    )
    model: str = setting(
        "",
        "The model that writes the summary.",
        guarded=True,
        title="Compaction Model",
        empty="The chat's model",
    )
    thinking: ThinkingLevel | Literal[""] = setting(
        "",
        "How hard it thinks. The chat's own reasoning is never sent to it.",
        title="Compaction Reasoning",
        empty="The chat's level",
    )
    tool_output_max_chars: int = setting(
        2000,
        "How much of each tool result it reads. It gets the lines that matter.",
        200,
        100_000,
        title="Tool output",
        unit="chars",
    )
    before_price_tier: bool = setting(
        True,
        "Some models charge more for every token of a long request. Compact just before that.",
        title="Stay in the lower price tier",
        section="When",
        under="compaction.auto",
    )


@record
class ToolSettings:
    access: AccessMode = setting(
        "ask",
        "What a new chat may do unasked. Each chat can change its own.",
        guarded=True,
        title="Access of new chats",
    )
    timeout_secs: float = setting(
        120.0,
        "Unless the model asks for another. Background jobs have none.",
        1,
        86_400,
        title="Command time-out",
        unit="s",
    )
    log_cap_mib: int = setting(
        2048,
        "A command is stopped when its log reaches this size.",
        1,
        1024 * KIB,
        title="Log cap",
        unit="MiB",
    )
    sandbox_network: bool = setting(
        False,
        "Let confined commands download and upload.",
        guarded=True,
        title="Network in the sandbox",
        section="Sandbox",
    )
    repeat_limit: int = setting(
        4,
        "Pause after this many identical failing calls in a row.",
        2,
        100,
        title="Repeat limit",
        unit="calls",
    )
    mask_secrets: bool = setting(
        True,
        "Models and Markdown exports get masks in place of keys and tokens. Logs stay whole.",
        title="Mask secrets",
        section="Secrets",
        guarded=True,
    )
    allow_reads: bool = setting(
        False,
        "Commands that only read in the chat's folder, such as ls, rg and git status, run unasked.",
        title="Reads need no approval",
        section="Approvals",
        guarded=True,
    )
    set_up_from_home: bool = setting(
        True,
        "Instructions, skills and commands that you keep for Claude Code, Codex or opencode.",
        title="Use the set-up in your home folder",
        section="Instructions",
        guarded=True,
    )
    wake_limit: int = setting(
        5,
        "How many turns background jobs may start before you write again. 0 is none.",
        0,
        100,
        title="Wake-ups in a row",
        unit="turns",
    )
    subagent_model: str = setting(
        "",
        "Used when the model asks for a cheap sub-agent.",
        title="Cheap Model",
        empty="The provider's cheap model",
        page="models",
        section="Sub-agents",
        guarded=True,
    )
    checkpoints: bool = setting(
        True,
        "Record what commands change in the files, so that it can be reviewed and undone.",
        title="Take checkpoints",
        section="Undo",
    )


@record
class SearchSettings:
    enabled: bool = setting(
        True,
        "Models can look things up. Anthropic and OpenAI search for their own chats, for about "
        "1 cent and the tokens. Other chats need one of the services below.",
        guarded=True,
        title="Search the web",
    )
    model: str = setting(
        "",
        "A Claude or GPT model that searches for every chat. It gets only the query.",
        guarded=True,
        title="Search Model",
        empty="The chat's provider",
        under="search.enabled",
    )
    searxng_url: str = setting(
        "",
        "Searches for every chat, in place of any model. Its JSON format must be on.",
        guarded=True,
        title="SearXNG address",
        empty="http://localhost:8888",
        under="search.enabled",
    )


@record
class NetworkSettings:
    attempts: int = setting(
        5,
        "How often a request is tried after a temporary error.",
        1,
        20,
        title="Attempts",
        unit="tries",
    )
    retry_delay_secs: float = setting(
        1.0,
        "The wait before the second try. It doubles with each one.",
        0,
        60,
        title="First wait",
        unit="s",
    )
    stall_secs: float = setting(
        300.0,
        "A request fails after this long without data.",
        0.1,
        3600,
        title="Stall limit",
        unit="s",
    )


@record
class AppearanceSettings:
    theme: Literal["system", "light", "dark"] = setting(
        "system", "System follows your desktop.", title="Theme"
    )
    zoom_percent: int = setting(100, "The size of text and icons.", 70, 200, title="Zoom", unit="%")
    notifications: bool = setting(
        True,
        "Tell me when a chat that is out of view finishes or needs approval.",
        title="Notifications",
    )
    titles: Literal["auto", "model", "local"] = setting(
        "auto",
        "Model has the cheap model of a chat's own provider write its title. Local cuts it from "
        "your first message. Auto uses the model unless the provider has a custom address.",
        title="Chat titles",
    )


@record
class StorageSettings:
    log_retention_days: int = setting(
        0,
        "Older logs are deleted when muxdesk starts. 0 keeps them all.",
        0,
        36_500,
        title="Log retention",
        unit="days",
    )


@record
class WorktreeSettings:
    trusted_scripts: tuple[str, ...] = setting(
        (),
        "These run unasked in a new worktree. Each is a project and its script's checksum.",
        title="Trusted set-up scripts",
    )


@record
class UsageSettings:
    chat_limit_usd: float = setting(
        0.0,
        "A chat pauses and asks once it has cost this much. 0 is no limit.",
        0,
        100_000,
        guarded=True,
        title="Limit for each chat",
        unit="USD",
    )


@record
class McpServerConfig:
    """An `[mcp.NAME]` table: a `command` for stdio, or a `url` for streamable HTTP."""

    command: str = ""
    args: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    # Empty means the session's folder.
    cwd: str = ""
    url: str = ""
    headers: Mapping[str, str] = field(default_factory=dict)
    timeout_secs: float = 120.0
    # For a sign-in with an app that the user has registered.
    oauth: Mapping[str, str] = field(default_factory=dict)
    # More variables, from a file such as `.env`. Those of `env` win.
    env_file: str = ""


@record
class AgentConfig:
    """An `[agents.NAME]` table. Empty fields come from the preset, which defaults to NAME."""

    command: str = ""
    args: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    preset: Literal["", "claude", "codex", "opencode"] = ""


@record
class HostConfig:
    """A `[hosts.NAME]` table, for the machine that `ssh NAME` reaches."""

    # A muxdesk that is already there, as its login shell would start it. Empty: install one.
    command: str = ""
    # Unset: ask when the host first lacks a key.
    lend_keys: bool | None = None


def _with_experiment_tables(settings: type[T]) -> type[T]:
    """Adds a field for the options of each experiment, which sit under its switch."""
    for each in fields(ExperimentSettings):
        if options := each.metadata["experiment"].options:
            settings.__annotations__[each.name] = options
            setattr(settings, each.name, table(options, under=f"experiments.{each.name}"))
    return settings


@record
@_with_experiment_tables
class Settings:
    """New fields go at the end, here and in each table: programs may give them by position."""

    model: str = setting(
        "",
        "The model of new chats. Each chat can change its own.",
        guarded=True,
        title="Default Model",
        empty="Automatic",
        page="models",
        section="New chats",
    )
    thinking: ThinkingLevel = setting(
        "medium",
        "How hard a new chat's model thinks before it answers.",
        title="Default Reasoning",
        page="models",
        section="New chats",
    )
    instructions: str = setting(
        "",
        "Every chat gets these, before the AGENTS.md files of its folder.",
        title="Global instructions",
        empty="Answer briefly. Run the tests before you say that something works.",
        page="tools",
        section="Instructions",
        multiline=True,
    )
    experiments: ExperimentSettings = table(ExperimentSettings, page="experiments")
    system1: System1Settings = table(System1Settings)
    output: OutputSettings = table(OutputSettings, page="experiments", section="Limits")
    compaction: CompactionSettings = table(CompactionSettings, page="compaction", section="Summary")
    tools: ToolSettings = table(ToolSettings, page="tools", section="Commands")
    network: NetworkSettings = table(NetworkSettings, page="providers", section="Network")
    appearance: AppearanceSettings = table(AppearanceSettings, page="appearance")
    storage: StorageSettings = table(StorageSettings, page="storage", section="Clean-up")
    providers: Mapping[str, ProviderConfig] = field(default_factory=dict, metadata=GUARDED)
    mcp: Mapping[str, McpServerConfig] = field(default_factory=dict, metadata=GUARDED)
    rules: tuple[ApprovalRule, ...] = field(default=(), metadata=GUARDED)
    editor: str = setting(
        "",
        "Opens a file at a line: a name such as code or nvim, or a command with {file} and {line}.",
        title="Editor",
        empty="Automatic",
        page="tools",
        section="Projects",
    )
    worktrees: WorktreeSettings = table(WorktreeSettings, page="tools", section="Projects")
    usage: UsageSettings = table(UsageSettings, page="usage", section="Spending limit")
    agents: Mapping[str, AgentConfig] = field(default_factory=dict, metadata=GUARDED)
    hosts: Mapping[str, HostConfig] = field(default_factory=dict, metadata=GUARDED)
    search: SearchSettings = table(SearchSettings, page="tools", section="Web search")

    def options(self, kind: type[T]) -> T:
        """An experiment's table, by its class."""
        tables = (getattr(self, each.name) for each in fields(self))
        return next(each for each in tables if isinstance(each, kind))
