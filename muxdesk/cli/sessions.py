"""`muxdesk sessions`."""

import argparse
import dataclasses
import json
import time

from muxdesk.base import advice
from muxdesk.cli.console import one_line, tell
from muxdesk.cli.opening import opened_store


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print a JSON list of objects")
    parser.add_argument("--host", help="list those of this machine, over SSH")


def run(args: argparse.Namespace) -> int:
    if args.host is not None:
        from muxdesk.cli.on_host import run_on_host

        return run_on_host(args)
    with opened_store() as (store, _):
        sessions = [each for each in store.sessions() if each.parent_id is None]
    if args.json:
        print(json.dumps([dataclasses.asdict(session) for session in sessions], indent=2))
        return 0
    if not sessions:
        tell(f'There are no sessions yet. Start one with: {advice.command("run")} "PROMPT"')
    models = [one_line(session.model, 40) for session in sessions]
    width = max(map(len, models), default=0)
    for session, model in zip(sessions, models, strict=True):
        updated = time.strftime("%Y-%m-%d %H:%M", time.localtime(session.updated_at))
        title = one_line(session.title, 60) or "Untitled"
        archived = " (archived)" if session.archived else ""
        print(f"{session.id}  {updated}  {model:{width}}  {title}{archived}")
    return 0
