"""What a chat's requests are made of: instructions, skills and their sizes."""

from pathlib import Path
from typing import Literal

from muxdesk.base.records import record
from muxdesk.conversation.models import Ability
from muxdesk.conversation.sessions import Activity
from muxdesk.conversation.usage import ContextReport, UsageReport
from muxdesk.protocol.experiments import Effect

# How arguments are numbered: from $0, from $1, or from $1 with the highest taking the rest.
Numbering = Literal["claude", "plain", "opencode"]
SKILL_HEADING = "Skill {}. Its relative paths start at"


@record
class InstructionFile:
    path: Path
    # What the model gets. Empty if the file could not be used.
    text: str
    # Why the model gets none or only a part of it.
    problem: str | None = None
    # For the user: why it is loaded, or what it stands in for.
    note: str = ""

    @property
    def section(self) -> str:
        return f"# Instructions from {self.path}\n\n{self.text}"


@record
class Skill:
    """A custom command is a skill of one file that only the user can call."""

    name: str
    path: Path
    # The repository that it came with. None for one of the user's own.
    root: Path | None
    numbering: Numbering
    description: str = ""
    argument_hint: str = ""
    body: str = ""
    for_model: bool = False
    for_user: bool = False
    problem: str | None = None
    # What its text calls the first arguments, as in `$branch`.
    argument_names: tuple[str, ...] = ()
    # The keys of its front matter that steer another tool and do nothing here.
    ignored_keys: tuple[str, ...] = ()

    @property
    def is_command(self) -> bool:
        return self.path.name.lower() != "skill.md"


@record
class ContextOverview:
    # Or why there is no report, such as a model whose provider was removed.
    context: ContextReport | str
    usage: UsageReport
    # The user's own, from the settings.
    instructions: str
    files: tuple[InstructionFile, ...]
    activity: Activity
    effect: Effect
    lacks: tuple[Ability, ...] = ()
