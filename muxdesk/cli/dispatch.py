"""Parses a subcommand's arguments, runs it, and turns however it ends into an exit code."""

import argparse
import difflib
import io
import os
import signal
import sys
from collections.abc import Mapping, Sequence
from typing import Protocol

from muxdesk import __version__
from muxdesk.base.app_log import report_unexpected, start_app_log
from muxdesk.base.errors import MuxdeskError
from muxdesk.base.home import Home
from muxdesk.cli.console import complain, killed_by


class Command(Protocol):
    """A module of this package. `run` returns the exit code, or raises MuxdeskError."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None: ...

    def run(self, args: argparse.Namespace) -> int: ...


def dispatch(argv: Sequence[str], commands: Mapping[str, str]) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    home = Home.from_environment()
    start_app_log(home)
    try:
        try:
            args = _parse(argv, commands)
            return load_command(args.subcommand).run(args)
        finally:
            sys.stdout.flush()
    except MuxdeskError as error:
        complain(str(error))
    except KeyboardInterrupt:
        return killed_by(signal.SIGINT)
    except OSError as error:
        # Python flushes once more on the way out, and would complain if that failed too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            return killed_by(signal.SIGPIPE)
        complain(f"{error.filename or 'Input or output failed'}: {error.strerror or error}.")
    except Exception as error:
        complain(report_unexpected(home, error))
    return 1


def load_command(name: str) -> Command:
    """Imports only the one. They are spelled out so that bundlers and checkers can see them."""
    command: Command
    match name:
        case "run":
            from muxdesk.cli import run as command
        case "compact":
            from muxdesk.cli import compact as command
        case "changes":
            from muxdesk.cli import changes as command
        case "undo":
            from muxdesk.cli import undo as command
        case "trust":
            from muxdesk.cli import trust as command
        case "sessions":
            from muxdesk.cli import sessions as command
        case "usage":
            from muxdesk.cli import usage as command
        case "log":
            from muxdesk.cli import log as command
        case "filter":
            from muxdesk.cli import filter as command
        case "export":
            from muxdesk.cli import export as command
        case "import":
            from muxdesk.cli import import_ as command
        case "config":
            from muxdesk.cli import config as command
        case "serve":
            from muxdesk.cli import serve as command
        case _:
            from muxdesk.cli import doctor as command
    return command


def place_on_host(argv: Sequence[str], commands: Mapping[str, str]) -> str:
    """As `HOST:FOLDER`."""
    from muxdesk.remote.ssh_config import checked_name

    about = "Open the window on a folder of another machine, over SSH."
    parser = argparse.ArgumentParser("muxdesk", description=about, allow_abbrev=False)
    parser.add_argument("--host", required=True, help="as you would name it to ssh")
    parser.add_argument("folder", metavar="FOLDER", nargs="?", default="", help="a folder there")
    if (word := parser.parse_known_args(argv)[0].folder) in commands:
        parser.error(f"a command comes before --host. For the folder, write ./{word}")
    given = parser.parse_args(argv)
    try:
        return f"{checked_name(given.host)}:{given.folder}"
    except MuxdeskError as error:
        parser.error(str(error))


def _parse(argv: Sequence[str], commands: Mapping[str, str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="muxdesk",
        usage="muxdesk [FOLDER]\n       muxdesk --host HOST [FOLDER]\n       muxdesk COMMAND ...",
        description="Chat with models that run real commands. With no command, the window opens.",
        epilog="`muxdesk COMMAND --help` describes a command.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"muxdesk {__version__}")
    subparsers = parser.add_subparsers(
        title="commands", dest="subcommand", metavar="COMMAND", prog="muxdesk", required=True
    )
    for name, summary in commands.items():
        subparser = subparsers.add_parser(
            name, help=summary, description=f"{summary}.", allow_abbrev=False
        )
        if name == argv[0]:
            load_command(name).add_arguments(subparser)
            return subparser.parse_args(argv[1:], argparse.Namespace(subcommand=name))
    if argv[0].startswith("-"):
        # This ends in the help, the version or an error.
        parser.parse_args(argv[:1])
    return parser.error(_why_not_a_command(argv[0], commands))


def _why_not_a_command(word: str, commands: Mapping[str, str]) -> str:
    if os.path.isdir(word):
        return f"nothing may follow the folder {word!r}."
    if os.path.exists(word):
        return f"{word!r} is a file. Name a folder to open, or use `muxdesk import` on an export."
    if similar := difflib.get_close_matches(word.lower(), commands, 1):
        return f"{word!r} is neither a command nor a folder. Did you mean `muxdesk {similar[0]}`?"
    return f"{word!r} is neither a command nor a folder. `muxdesk --help` lists the commands."
