"""`muxdesk filter`: print what a model would see of a command's output, or of standard input."""

import argparse
import os
import shlex
import shutil
import sys
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.home import Home
from muxdesk.base.ids import new_id
from muxdesk.cli.console import complain
from muxdesk.conversation.models import normalize_model
from muxdesk.conversation.outputs import Filtered
from muxdesk.conversation.thinking import LEVELS, parse_level
from muxdesk.storage.settings import Settings
from muxdesk.system1.output import Output, as_text

# Piped logs belong to no session, so they share this folder among the sessions' folders.
_LOG_FOLDER = "piped"
_CHUNK_BYTES = 512 * 1024
_USAGE_ERROR = 2


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--command", default="", metavar="TEXT", help="the command that wrote it")
    parser.add_argument("--exit-code", type=int, metavar="N", help="that command's exit code")
    parser.add_argument("--system1-model", metavar="M", help="let this model pick the lines")
    parser.add_argument("--system1-thinking", metavar="L", help=f"its level: {', '.join(LEVELS)}")
    parser.add_argument("--full", action="store_true", help="cut nothing within output.asked_bytes")
    parser.add_argument("--looking-for", default="", metavar="TEXT", help="keep lines with this")
    parser.add_argument(
        "words",
        nargs=argparse.REMAINDER,
        metavar="-- COMMAND ...",
        help="run this, filter its output and exit with its code",
    )


def run(args: argparse.Namespace) -> int:
    home = Home.from_environment()
    settings = _settings(home, args)
    words = args.words[1:]
    if args.words and (args.words[0] != "--" or not words or args.exit_code is not None):
        complain(
            "To run a command, put it after -- and give no --exit-code: muxdesk filter -- make"
        )
        return _USAGE_ERROR
    if not words and (sys.stdin is None or sys.stdin.isatty()):
        raise MuxdeskError(
            "There is no log to read. Name a command, as in `muxdesk filter -- make`, "
            "or pipe a log in: make 2>&1 | muxdesk filter"
        )
    path, log_id = _new_log(home)
    output = Output(
        path, log_id, args.command, args.exit_code, full=args.full, looking_for=args.looking_for
    )
    is_needed = False
    try:
        if words:
            output = _run_command(words, output)
        else:
            _save(sys.stdin.buffer, path)
        output, guess = as_text(output)
        result = _filter(output, home, settings, must_answer=bool(words))
        is_needed = result.is_cut and bool(log_id)
    finally:
        if not is_needed:
            path.unlink(missing_ok=True)
            output.path.unlink(missing_ok=True)
    if guess:
        print(guess, file=sys.stderr)
    if result.record.failure:
        print(f"System 1 was not used. {result.record.failure}", file=sys.stderr)
    lines = [result.text] if result.record.total_lines else []
    if result.is_cut and output.exit_code is not None:
        lines.append(f"Exit code: {output.exit_code}")
    sys.stdout.buffer.write("".join(f"{line}\n" for line in lines).encode())
    sys.stdout.buffer.flush()
    return (output.exit_code or 0) if words else 0


def _run_command(words: list[str], output: Output) -> Output:
    """A lone argument that names no program is a script, as in `-- 'make && make test'`."""
    from muxdesk.cli.wrapped import run_wrapped

    if len(words) == 1 and not shutil.which(words[0]):
        words = ["bash", "-c", words[0]]
    is_script = words[:2] in (["bash", "-c"], ["sh", "-c"]) and len(words) > 2
    output = replace(
        output, command=output.command or (words[2] if is_script else shlex.join(words))
    )
    try:
        with output.path.open("ab") as log:
            return replace(output, exit_code=run_wrapped(words, log))
    except OSError as error:
        raise _not_saved("the command's output", output.path, error) from error


def _settings(home: Home, args: argparse.Namespace) -> Settings:
    settings = Settings()
    with suppress(OSError):
        if os.path.lexists(home.settings_file):
            from muxdesk.storage.settings.file import SettingsFile

            file = SettingsFile(home)
            settings = file.current
            if args.system1_model is not None:
                file.check()
            for notice in file.notices:
                print(notice, file=sys.stderr)
            if file.faults:
                return replace(settings, experiments=replace(settings.experiments, system1=False))
    system1, experiments = settings.system1, settings.experiments
    if args.system1_model is not None:
        system1 = replace(system1, model=normalize_model(args.system1_model))
        experiments = replace(experiments, system1=True)
    if args.system1_thinking is not None:
        system1 = replace(system1, thinking=parse_level(args.system1_thinking))
    if not (system1.model or settings.model):
        experiments = replace(experiments, system1=False)
    if args.system1_thinking is not None and not experiments.system1:
        raise MuxdeskError("--system1-thinking needs a model. Add --system1-model provider:model.")
    return replace(settings, system1=system1, experiments=experiments)


def _new_log(home: Home) -> tuple[Path, str]:
    """An empty file, and its log id. Without a home to write to, a temporary file and no id."""
    log_id = new_id("log")
    path = home.log_path(_LOG_FOLDER, log_id)
    with suppress(OSError, MuxdeskError):
        home.create()
        path.parent.mkdir(mode=0o700, exist_ok=True)
        path.touch(mode=0o600, exist_ok=False)
        return path, log_id
    try:
        with tempfile.NamedTemporaryFile(prefix="muxdesk-", delete=False) as file:
            return Path(file.name), ""
    except OSError as error:
        raise MuxdeskError(
            f"Neither {home.logs} nor a temporary folder can be written to. "
            "Set MUXDESK_HOME or TMPDIR to a folder that can."
        ) from error


def _save(source: BinaryIO, path: Path) -> None:
    try:
        with path.open("r+b") as file:
            shutil.copyfileobj(source, file, _CHUNK_BYTES)
    except OSError as error:
        raise _not_saved("standard input", path, error) from error


def _not_saved(what: str, path: Path, error: OSError) -> MuxdeskError:
    return MuxdeskError(
        f"Cannot copy {what} to {path}: {error.strerror}. "
        "If the disk is full, free some space or set MUXDESK_HOME to another one."
    )


def _filter(output: Output, home: Home, settings: Settings, must_answer: bool) -> Filtered:
    """`must_answer` is for a command that has run, whose output a wrong model must not cost."""
    if settings.experiments.system1:
        import asyncio

        try:
            return asyncio.run(_filter_with_model(output, home, settings))
        except MuxdeskError as error:
            if not must_answer:
                raise
            complain(f"System 1 was not used. {error}")

    from muxdesk.system1.local import LocalFilter

    local = LocalFilter(output, settings)
    return local.exempt() or local.without_system1()


async def _filter_with_model(output: Output, home: Home, settings: Settings) -> Filtered:
    from muxdesk.providers.gateway import Gateway
    from muxdesk.providers.retries import RetryPolicy
    from muxdesk.storage.keys import KeyStore
    from muxdesk.storage.settings.strays import withheld_vendors
    from muxdesk.system1.output_filter import OutputFilter

    gateway = Gateway(home, KeyStore().get)
    try:
        retry = RetryPolicy(stall_secs=settings.network.stall_secs)
        for notice in gateway.configure(settings.providers, retry, withheld_vendors(settings)):
            print(notice, file=sys.stderr)
        # A mistyped provider is an error in the arguments, and not a failure to fall back from.
        gateway.facts(settings.system1.model or settings.model)
        return await OutputFilter(gateway).filter(
            output, settings=settings, session_model=settings.model
        )
    finally:
        await gateway.close()
