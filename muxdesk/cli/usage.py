"""`muxdesk usage`."""

import argparse
import dataclasses
import json
from collections.abc import Sequence

from muxdesk.base.amounts import format_tokens
from muxdesk.cli.console import one_line, tell
from muxdesk.cli.opening import opened_store
from muxdesk.conversation.usage import MISS_REASONS, PURPOSES
from muxdesk.protocol.spending import SpendingReport, Spent, cost_label

_MOST_DAYS = 36_500


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--days", metavar="N", type=_days, help="only the last N days, with today")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> int:
    with opened_store() as (store, _):
        while store.count_older_spending():
            pass
        report = store.spending(args.days)
    if args.json:
        print(json.dumps(dataclasses.asdict(report), indent=2))
    elif report.total.requests:
        _print(report)
    else:
        tell("No model has been used in that time." if args.days else "No model has been used yet.")
    return 0


def _print(report: SpendingReport) -> None:
    rows: list[Sequence[str]] = []
    for title, named in (
        ("Day", [(each.name, each) for each in report.by_day]),
        ("Project", [(each.name or "No folder", each) for each in report.by_project]),
        ("Model", [(each.name, each) for each in report.by_model]),
        ("Purpose", [(PURPOSES[each.name], each) for each in report.by_purpose]),
    ):
        rows.append((title, "Requests", "Input", "Cached", "Output", "Cost"))
        rows += [*(_row(name, spent) for name, spent in named), ()]
    rows.append(_row("Total", report.total))
    if report.cache_misses:
        rows += [(), ("Cache missed because", "Requests", "Input", "", "", "Extra cost")]
    for each in report.cache_misses:
        counts = (f"{each.requests:,}", format_tokens(each.tokens), "", "")
        rows.append((MISS_REASONS[each.reason], *counts, cost_label(each)))
    width = max(len(row[0]) for row in rows if row)
    for row in rows:
        print(row[0].ljust(width) + "".join(cell.rjust(12) for cell in row[1:]) if row else "")
    if unpriced := report.total.unpriced_tokens:
        print(f"\nThe price of {format_tokens(unpriced)} tokens is unknown. A + marks such sums.")


def _row(name: str, spent: Spent) -> Sequence[str]:
    tokens = map(format_tokens, (spent.input_tokens, spent.cached_tokens, spent.output_tokens))
    return (one_line(name, 80), f"{spent.requests:,}", *tokens, cost_label(spent))


def _days(text: str) -> int:
    if not text.strip().isdecimal() or not 1 <= int(text) <= _MOST_DAYS:
        raise argparse.ArgumentTypeError(f"must be a whole number from 1 to {_MOST_DAYS}")
    return int(text)
