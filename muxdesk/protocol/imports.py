"""Other programs' chats: those that were found, and what importing them did."""

from collections.abc import Mapping
from typing import Literal

from muxdesk.base.amounts import format_count
from muxdesk.base.records import record

_MOST_KINDS = 6


@record
class FoundChat:
    program: str
    # The file that holds it, and its id there.
    path: str
    key: str
    title: str
    # Its folder, which may be gone. Empty if it names none.
    project: str
    updated_at: float
    state: Literal["new", "imported", "changed"] = "new"


@record
class ImportReport:
    # Of all chats that were read, also those with nothing new.
    session_ids: tuple[str, ...]
    added: int
    updated: int
    # Of the updated ones, those that stay on the branch that the user had gone on with.
    branched: int
    without_folder: int
    # What was left out, by kind.
    skipped: Mapping[str, int]
    problems: tuple[str, ...]

    @property
    def lines(self) -> list[str]:
        """For the user. The problems are not among them."""
        unchanged = len(self.session_ids) - self.added - self.updated
        counts = (
            (self.added, "Imported {}."),
            (self.updated, "Added new messages to {}."),
            (unchanged, "Nothing was new in {}."),
            (self.branched, "You had gone on in {}, so the new messages are on another branch."),
            (self.without_folder, "No folder was found here for {}."),
        )
        lines = [text.format(format_count(count, "chat")) for count, text in counts if count]
        kinds = sorted(self.skipped.items(), key=lambda each: -each[1])
        if rest := sum(count for _, count in kinds[_MOST_KINDS:]):
            kinds[_MOST_KINDS:] = [("others", rest)]
        left_out = ", ".join(f"{kind} ({count:,})" for kind, count in kinds)
        return [*lines, f"Left out: {left_out}."] if kinds else lines
