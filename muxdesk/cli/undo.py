"""`muxdesk undo`."""

import argparse

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.home import Home
from muxdesk.cli.changes import add_turn_argument, numbered_turn, print_names, print_patch
from muxdesk.cli.console import complain, pass_on, tell
from muxdesk.cli.reporters import TextReporter
from muxdesk.cli.serving import serve
from muxdesk.protocol.changes import UndoSelection
from muxdesk.service.service import Service
from muxdesk.workplace.checkpoints.ledger import chats_in_mid_undo
from muxdesk.workplace.review.listing import EARLIER_TURN
from muxdesk.workplace.review.patch import quoted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("session", metavar="SESSION", type=str.strip, help="a session's id")
    which = parser.add_mutually_exclusive_group()
    add_turn_argument(which)
    which.add_argument("--redo", action="store_true", help="take back the last undo")
    for flag, about in (
        ("--dry-run", "print what would change, as a diff, and write nothing"),
        ("--skip-conflicts", "undo the other files when some have a conflict"),
        ("--shared", "also undo changes that may be yours, or another chat's"),
    ):
        parser.add_argument(flag, action="store_true", help=about)


def run(args: argparse.Namespace) -> int:
    was_cut_short = args.session in chats_in_mid_undo(Home.from_environment())

    async def undo(service: Service) -> int:
        if was_cut_short and not args.dry_run:
            # Whoever repeats a command that was killed does not mean the turn before as well.
            await service.changes.finish_undo(args.session)
            tell("Nothing more was done. Run the command again to go on from here.")
            return 0
        preview = await service.changes.preview(args.session, await _selection(service, args))
        pass_on(preview.notes)
        wanted = preview.wanted(with_shared=args.shared)
        if left := [each for each in preview.outcomes if each.shared and not args.shared]:
            names = ", ".join(quoted(each.diff.entry.name) for each in left)
            pass_on([f"Maybe yours, so left as they are: {names}. `--shared` undoes them too."])
        chosen = [each for each in wanted if not each.conflict]
        for each in wanted:
            if each.conflict:
                complain(f"Conflict in {each.diff.entry.name}. {each.conflict}")
        if args.dry_run:
            print_patch(each.diff for each in chosen if each.has_steps)
        if len(chosen) < len(wanted) and not (chosen and args.skip_conflicts):
            way_out = " `--skip-conflicts` goes ahead with the others." if chosen else ""
            raise MuxdeskError(f"No file was touched.{way_out}")
        if not chosen:
            raise MuxdeskError(f"There is nothing to undo in that turn. {EARLIER_TURN}")
        if not args.dry_run:
            await service.changes.undo(args.session, preview.only(chosen))
            print_names(each.diff.entry for each in chosen if each.has_steps)
            done = None if args.redo else (await service.changes.review(args.session)).last_undo
            if done and done.trash:
                pass_on([f"The versions that this replaced are in {done.trash}"])
        return 0

    return serve(undo, TextReporter())


async def _selection(service: Service, args: argparse.Namespace) -> UndoSelection:
    if args.turn is not None:
        review = await numbered_turn(service, args.session, args.turn)
        pass_on(() if review.standing.edits else review.notes)
        return review.standing
    if args.redo:
        return await service.changes.last_undo(args.session)
    return await service.changes.last_turn(args.session, with_shared=args.shared)
