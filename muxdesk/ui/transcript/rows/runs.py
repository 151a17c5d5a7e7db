"""The one line that stands for a run of calls."""

from functools import partial

from muxdesk.ui.transcript.actions import Actions
from muxdesk.ui.transcript.blocks.bar import STRETCH, Bar, Item
from muxdesk.ui.transcript.blocks.block import Block, Skeleton
from muxdesk.ui.transcript.rows import pieces
from muxdesk.ui.transcript.rows.call_summary import describe, summarise
from muxdesk.ui.transcript.rows.calls import cut_label
from muxdesk.ui.transcript.rows.row import Row, part_section
from muxdesk.ui.transcript.state import Fold
from muxdesk.ui.transcript.turns import Run


def add_run(row: Row, run: Run) -> None:
    section = part_section(run.steps[0].fold[1]) - 1
    if run.is_whole:
        row.add(section, _line, row.actions, run, row.state.folds.get(run.fold, False))
    else:
        row.add(section, skeleton)


def skeleton() -> list[Block]:
    return [Skeleton()]


def _line(actions: Actions, run: Run, is_open: bool) -> list[Block]:
    words = describe(run.finished)
    quiet = [(each.call, each.result) for each in run.steps if each.can_fold and each.call]
    items = [pieces.chevron(is_open), Item(words, face="aside", fit="elastic")]
    if quiet and not is_open and (run.is_growing or len(run.finished) == 1):
        subject = summarise(quiet[-1][0]).subject
        items.append(Item(subject, colour="text_faint", face="mono", fit="elastic"))
    # A row that stays out tells its own cut.
    outputs = tuple(each for _, result in quiet if result for each in result.outputs)
    cuts = tuple(each for each in outputs if each.kept_lines < each.total_lines)
    inside: list[Fold] = [each.fold for each in run.steps]
    toggle = partial(actions.toggle_run, run.fold, inside)
    whole = pieces.expander(is_open, f"steps: {words}", toggle)
    return [Bar((), [*items, STRETCH, *cut_label(cuts)], whole=whole)]
