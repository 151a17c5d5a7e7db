"""`muxdesk changes`."""

import argparse
import sys
from collections.abc import Iterable

from muxdesk.base.errors import MuxdeskError
from muxdesk.cli.console import inert, pass_on, tell
from muxdesk.cli.reporters import TextReporter
from muxdesk.cli.serving import serve
from muxdesk.protocol.changes import ChangedFile, FileDiff, Review
from muxdesk.service.service import Service
from muxdesk.workplace.review.patch import git_patch, quoted

_FILES_AT_ONCE = 50


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("session", metavar="SESSION", type=str.strip, help="a session's id")
    scope = parser.add_mutually_exclusive_group()
    add_turn_argument(scope)
    for name, about in (
        ("uncommitted", "all uncommitted work in the session's repository"),
        ("branch", "the branch against its base, with uncommitted work"),
    ):
        scope.add_argument(f"--{name}", dest="scope", action="store_const", const=name, help=about)
    parser.add_argument("--names", action="store_true", help="list the files, without their diffs")


def add_turn_argument(parser: argparse._ActionsContainer) -> None:
    about = "one turn: 1 is the last that changed files, 2 the one before"
    parser.add_argument("--turn", metavar="N", type=int, help=about)


def run(args: argparse.Namespace) -> int:
    async def show(service: Service) -> int:
        if args.turn is None:
            review = await service.changes.review(args.session, args.scope or "chat")
        else:
            review = await numbered_turn(service, args.session, args.turn)
        entries = [entry for entry in review.entries if not entry.undone]
        if args.names:
            print_names(entries)
        for start in () if args.names else range(0, len(entries), _FILES_AT_ONCE):
            batch = entries[start : start + _FILES_AT_ONCE]
            print_patch(await service.changes.diffs(args.session, review, batch))
        pass_on(review.notes)
        if not entries:
            none = "No changes were recorded." if review.notes else "No changes."
            tell("Its changes have all been undone." if review.entries else none)
        return 0

    return serve(show, TextReporter())


async def numbered_turn(service: Service, session_id: str, number: int) -> Review:
    turns = (await service.changes.review(session_id)).turns
    if not 1 <= number <= len(turns):
        known = f"Choose from 1 to {len(turns)}." if turns else "None has changed files."
        raise MuxdeskError(f"There is no turn {number} in {session_id}. {known}")
    return await service.changes.review(session_id, "turn", turns[number - 1].id)


def print_names(entries: Iterable[ChangedFile]) -> None:
    for entry in entries:
        names = (quoted(name) for name in (entry.old_name, entry.name) if name)
        print(entry.kind[0].upper(), *names, sep="\t")


def print_patch(diffs: Iterable[FileDiff]) -> None:
    for diff in diffs:
        if sys.stdout.isatty():
            print(inert(git_patch(diff)), end="")
        else:
            # A pipe gets the very bytes, so that they can be applied.
            sys.stdout.buffer.write(git_patch(diff, exact=True).encode(errors="surrogateescape"))
