"""Runs git and gh as the user's terminal would, with their credentials and hooks, but no prompt."""

import asyncio
import os
import shutil
import signal
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.records import record

# For a program that prints nothing meanwhile, such as a credential helper that waits for a person.
SILENCE_SECS = 60.0
_GRACE_SECS = 2.0
_UNATTENDED = {
    # An empty one means "do not ask", whatever `core.askPass` says.
    "GIT_ASKPASS": "",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_EDITOR": "true",
    "GH_NO_UPDATE_NOTIFIER": "1",
    # Git's messages are read here, so they must be in English.
    "LANGUAGE": "en",
}


@record
class Ran:
    exit_code: int
    stdout: str
    stderr: str


@record
class AsUser:
    folder: Path
    variables: Mapping[str, str]

    def find(self, program: str) -> str | None:
        return shutil.which(program, path=self.variables.get("PATH"))

    async def run(self, program: str, *arguments: str, input: str = "", patience: int = 1) -> Ran:
        """`patience` multiplies how long it may be silent. Cancelling ends it."""
        spare, limit = tempfile.TemporaryFile, patience * SILENCE_SECS
        # Not pipes, which a credential cache or a shared ssh connection would keep open.
        with spare() as given, spare() as out, spare() as err:
            given.write(input.encode())
            given.seek(0)
            try:
                process = await asyncio.create_subprocess_exec(
                    *(self.find(program) or program, *arguments),
                    cwd=self.folder,
                    env={**self.variables, **_UNATTENDED},
                    stdin=given,
                    stdout=out,
                    stderr=err,
                    # Without a terminal, ssh cannot ask either.
                    start_new_session=True,
                )
            except OSError as error:
                raise MuxdeskError(f"{program} cannot run: {error.strerror}.") from error
            try:
                printed = 0
                while not await _ends_within(process, limit):
                    before, printed = printed, out.tell() + err.tell()
                    if printed == before:
                        raise MuxdeskError(
                            f"{program} printed nothing for {limit:g} s, and was stopped. "
                            "It may have waited for a password. Try once in a terminal."
                        )
            finally:
                # SIGTERM comes first, because git then removes its lock files.
                for ending in (signal.SIGTERM, signal.SIGKILL):
                    if process.returncode is None:
                        with suppress(OSError):
                            os.killpg(process.pid, ending)
                        await _ends_within(process, _GRACE_SECS)
            out.seek(0)
            err.seek(0)
            texts = (each.read().decode(errors="replace") for each in (out, err))
            return Ran(process.returncode or 0, *texts)


async def _ends_within(process: asyncio.subprocess.Process, seconds: float) -> bool:
    with suppress(TimeoutError):
        await asyncio.wait_for(process.wait(), seconds)
    return process.returncode is not None
