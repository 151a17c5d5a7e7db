"""The repository that a chat works in: its branches, committing, pulling and pushing."""

import asyncio
import tempfile
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.ids import new_id
from muxdesk.base.labels import short_line
from muxdesk.protocol.changes import FileDiff
from muxdesk.protocol.repository import Branch, Committed, FileStatus, Head, Joining, Standing
from muxdesk.service.git_work import GitWork
from muxdesk.workplace.branches import Branches, create_branch, switch_branch
from muxdesk.workplace.checkout import Checkout, find_checkout
from muxdesk.workplace.committing import commit_script, describe_change
from muxdesk.workplace.partial_commit import catch_up_index, choosable_diff, partial_blobs
from muxdesk.workplace.syncing import Syncing

COMMIT_JOB = "git commit"
_TAIL_BYTES, _TAIL_LINES = 2048, 4


class Repository(GitWork):
    """Files are named from the root. `hunks` has the chosen ones of files that go in only in part.

    With `folder`, a chat commits there, as in the checkout that its worktree came from.
    """

    async def head_in(self, folder: str) -> Head | None:
        """None outside a repository."""
        checkout = await asyncio.to_thread(find_checkout, Path(folder))
        return await asyncio.to_thread(checkout.head) if checkout else None

    async def standing(self, where: str) -> Standing:
        checkout = await self._checkout(where)
        return await asyncio.to_thread(
            lambda: Branches(checkout).standing(self._started_from(checkout))
        )

    async def branches(self, where: str) -> list[Branch]:
        checkout = await self._checkout(where)
        return await asyncio.to_thread(lambda: list(Branches(checkout).all.values()))

    async def switch(self, where: str, name: str, *, create: bool = False) -> str:
        """Returns what it did, as do `pull` and `push`."""
        checkout = await self._checkout(where)
        self._refuse_under_a_turn(checkout.root)
        name = await asyncio.to_thread(create_branch if create else switch_branch, checkout, name)
        said = f"Switched to {'a new branch, ' * create}{name}."
        self._tell(where, said, checkout.root)
        return said

    async def pull(self, where: str, how: Joining | None = None) -> str:
        """With `how`, it joins what the pull that raised DivergedError had fetched."""
        checkout = await self._checkout(where)
        self._refuse_under_a_turn(checkout.root)
        syncing = await self._syncing(where, checkout)
        if how is None:
            await syncing.fetch()
        self._refuse_under_a_turn(checkout.root)
        said = await syncing.take_fetched(how)
        self._tell(where, said, checkout.root)
        return said

    async def push(self, where: str, remote: str = "") -> str:
        checkout = await self._checkout(where)
        said = await (await self._syncing(where, checkout)).push(remote)
        self._tell(where, said, checkout.root)
        return said

    async def uncommitted(self, where: str) -> list[FileStatus]:
        return await asyncio.to_thread((await self._checkout(where)).status)

    async def difference(self, where: str, path: str) -> FileDiff | None:
        """To choose hunks from."""
        return await asyncio.to_thread(choosable_diff, await self._checkout(where), path)

    async def draft_message(
        self,
        session_id: str,
        paths: Collection[str],
        hunks: Mapping[str, Collection[str]] | None = None,
        folder: str = "",
    ) -> str:
        checkout = await self._checkout(folder or session_id)
        blobs = await asyncio.to_thread(partial_blobs, checkout, hunks or {})
        return await self._draft(
            session_id, "commit", partial(describe_change, checkout, paths, blobs)
        )

    async def commit(
        self,
        session_id: str,
        paths: Collection[str],
        message: str,
        hunks: Mapping[str, Collection[str]] | None = None,
        folder: str = "",
    ) -> Committed:
        """It is a job of the chat; cancelling ends it."""
        from muxdesk.logs.access import last_lines
        from muxdesk.service.own_commands import start_own_command

        checkout, runtime = await self._checkout(folder or session_id), self._runtimes[session_id]
        before = await asyncio.to_thread(checkout.head)
        blobs = await asyncio.to_thread(partial_blobs, checkout, hunks or {})
        with tempfile.TemporaryDirectory(prefix="muxdesk-") as name:
            spare = Path(name)
            script = await asyncio.to_thread(commit_script, checkout, paths, blobs, message, spare)
            task = await start_own_command(runtime, COMMIT_JOB, script, checkout.root, {})
            try:
                await task.wait_until(lambda: task.shell_ended)
            except asyncio.CancelledError:
                task.end()
                await task.wait_until_gone()
                raise
            finally:
                # A commit stands even if a later hook is stopped.
                commit = await asyncio.to_thread(checkout.resolve, "HEAD")
                if commit and commit != before.commit:
                    subject = short_line(message.strip().partition("\n")[0], 100)
                    said = f"Committed {commit[:8]} on {before.label or 'HEAD'}: {subject}"
                    if blobs and before.commit:
                        await asyncio.to_thread(
                            catch_up_index, checkout, before.commit, blobs, spare
                        )
                    self._tell(session_id, said, checkout.root)
        tail = last_lines(task.log, task.report.size, _TAIL_BYTES)[-_TAIL_LINES:]
        made = commit if task.report.exit_code == 0 else None
        return Committed(task.job.log_id, made, "\n".join(tail) or task.report.problem)

    async def _syncing(self, where: str, checkout: Checkout) -> Syncing:
        return Syncing(checkout, await self._as_user(checkout), partial(self._keep_log, where))

    def _keep_log(self, where: str, text: str) -> str:
        from muxdesk.logs.reader import write_log

        if not Path(where).is_absolute():
            with suppress(MuxdeskError):
                write_log(self._core.home.log_path(where, log_id := new_id("log")), text)
                return log_id
        return ""
