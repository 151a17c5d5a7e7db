"""The instruction files that a folder gives to its sessions."""

import os
from pathlib import Path

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.files import decode_text, looks_binary
from muxdesk.base.records import record
from muxdesk.workplace.disk import read_file
from muxdesk.workplace.workplace import Workplace

MAX_INSTRUCTION_CHARS = 64_000
_NAMES = ("AGENTS.md", "CLAUDE.md")


@record
class InstructionFile:
    path: Path
    # What the model gets. Empty if the file could not be used.
    text: str
    # Why the model gets none or only a part of it.
    problem: str | None = None


def load_instructions(folder: Path | None) -> tuple[InstructionFile, ...]:
    """One file for each folder that has one, from the repository's root down."""
    if folder is None:
        return ()
    folders = Workplace.at(folder).folders_from_root
    found = (_first_in(each, folders[0]) for each in folders)
    return tuple(file for file in found if file is not None)


def _first_in(folder: Path, root: Path) -> InstructionFile | None:
    for name in _NAMES:
        for spelling in (name, name.lower(), name.capitalize(), name.upper()):
            file = _load(folder / spelling, root)
            if file and (file.text or file.problem):
                return file
    return None


def _load(path: Path, root: Path) -> InstructionFile | None:
    if not os.path.lexists(path):
        return None
    target = Path(os.path.realpath(path))
    if not target.is_relative_to(root):
        # A cloned repository could otherwise have any of the user's files sent to the provider.
        return InstructionFile(path, "", "Not loaded: it links to a file outside the repository.")
    try:
        data = read_file(target)
    except MuxdeskError as error:
        return InstructionFile(path, "", f"Not loaded: {error}")
    if data is None:
        return InstructionFile(path, "", "Not loaded: it links to a file that does not exist.")
    text = decode_text(data).rstrip("\x1a\0")
    if looks_binary(text):
        return InstructionFile(path, "", "Not loaded: it is not a text file.")
    text = text.replace("\0", "").strip()
    if len(text) <= MAX_INSTRUCTION_CHARS:
        return InstructionFile(path, text)
    problem = (
        f"Only the first {MAX_INSTRUCTION_CHARS:,} of its {len(text):,} characters are loaded."
    )
    return InstructionFile(path, f"{text[:MAX_INSTRUCTION_CHARS]}\n\n[{problem}]", problem)
