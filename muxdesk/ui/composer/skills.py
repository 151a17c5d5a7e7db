"""Puts a folder's skills and custom commands in the palette and the composer's `/` list."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from muxdesk.ui.command_registry import Command, CommandRegistry, Slash
from muxdesk.ui.composer.composer import Composer

if TYPE_CHECKING:
    from muxdesk.protocol.context import Skill

_SOURCE = "skills"


def offer_skills(commands: CommandRegistry, composer: Composer, skills: "Sequence[Skill]") -> None:
    def as_command(skill: "Skill") -> Command:
        name = f"skill:{skill.name}" if skill.name.lower() in taken else skill.name
        return Command(
            f"skill:{skill.name}",
            f"{'Command' if skill.is_command else 'Skill'}: {skill.name}",
            "command" if skill.is_command else "book",
            partial(composer.editor.start_with, f"/{name} "),
            slash=Slash(name, skill.description, skill.argument_hint, is_message=True),
            needs="chat",
        )

    commands.provide(_SOURCE, ())
    taken = commands.by_slash_name
    commands.provide(_SOURCE, [as_command(skill) for skill in skills if skill.for_user])
