"""`muxdesk import`."""

import argparse
import asyncio

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.home import Home
from muxdesk.cli.console import complain, pass_on, tell
from muxdesk.service.api.imports import Imports
from muxdesk.service.core import Core


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files",
        metavar="FILE",
        nargs="+",
        help="a JSON export, a chat of Claude Code, Codex or opencode, an archive from ChatGPT or "
        "claude.ai, or - for standard input",
    )


def run(args: argparse.Namespace) -> int:
    return asyncio.run(_import(args.files))


async def _import(files: list[str]) -> int:
    core = Core(Home.from_environment())
    try:
        pass_on(core.store.notices)
        paths = ["/dev/stdin" if each == "-" else each for each in files]
        report = await Imports(core).add_files(paths)
    finally:
        await core.close()
    for session_id in report.session_ids:
        print(session_id)
    # For one new chat, the id says it all.
    if len(report.lines) > 1 or len(report.session_ids) > 1 or not report.added:
        for line in report.lines:
            tell(line)
    for problem in report.problems[:-1]:
        complain(problem)
    if report.problems:
        raise MuxdeskError(report.problems[-1])
    return 0
