"""Proposing a chat's branch, and following its checks."""

import asyncio
import json
import re
from dataclasses import replace
from functools import partial

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.ids import new_id
from muxdesk.base.labels import short_line
from muxdesk.base.records import record
from muxdesk.base.secrets.masks import MASK
from muxdesk.conversation.messages import Message, Notice
from muxdesk.conversation.parts import Text, ToolCall, ToolResult
from muxdesk.logs.reader import write_log
from muxdesk.protocol.repository import Check, ComparePage, Proposal, PullRequest
from muxdesk.service.api.chat import Chat
from muxdesk.service.core import Core
from muxdesk.service.git_work import GitWork
from muxdesk.service.runtime import Runtime, Runtimes
from muxdesk.service.turn.calls import count_savings
from muxdesk.service.turn_setup import set_up_turn
from muxdesk.system1.output import Output
from muxdesk.workplace.as_user import AsUser
from muxdesk.workplace.branches import Branches, own_name, ref_of
from muxdesk.workplace.forges import Address, compare_page
from muxdesk.workplace.github import GitHub, WithoutGhError
from muxdesk.workplace.proposing import describe_branch, plain_words

# GitHub starts each line of a log with its time, which hides what kind of line it is.
_LINE_TIME = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ", re.MULTILINE)


@record
class _Route:
    """From a branch in the repository `own` to the repository `into`."""

    branches: Branches
    branch: str
    own: Address
    into: Address
    github: GitHub


class PullRequests(GitWork):
    """Nothing here pushes. A `base` is a branch's name on the remote."""

    def __init__(self, core: Core, runtimes: Runtimes, chat: Chat) -> None:
        super().__init__(core, runtimes)
        self._chat = chat

    async def proposal(self, session_id: str) -> Proposal:
        route = await self._route(session_id)
        branches = route.branches
        standing = await asyncio.to_thread(branches.standing, self._started_from(branches.checkout))
        there = (each for each in branches.all.values() if each.remote == branches.base_remote)
        found = Proposal(standing, tuple(own_name(e) for e in there if e != branches.published))
        try:
            await route.github.require_sign_in()
            return replace(found, existing=await route.github.find(route.own.owner, route.branch))
        except WithoutGhError as error:
            return replace(found, without_gh=str(error))

    async def draft(self, session_id: str, base: str, *, by_model: bool = True) -> tuple[str, str]:
        """A title and a body. Without the model, they come from the commits and the template."""
        checkout = await self._checkout(session_id)
        found = await asyncio.to_thread(lambda: (b := Branches(checkout)).on(b.base_remote, base))
        if found is None:
            raise MuxdeskError(f"The remote has no branch {base}. Pull, and choose again.")
        describe = partial(describe_branch, checkout, ref_of(found))
        text = await self._draft(session_id, "pull_request", describe) if by_model else ""
        text = text or "\n".join(await asyncio.to_thread(plain_words, checkout, ref_of(found)))
        masked = MASK.sub("[secret]", self._core.masker(session_id).mask(text))
        title, _, body = masked.partition("\n")
        return title.removeprefix("# ").removeprefix("Title:").strip(), body.strip()

    async def create(
        self, session_id: str, base: str, title: str, body: str, *, draft: bool = False
    ) -> PullRequest:
        if not title.strip():
            raise MuxdeskError("The pull request needs a title.")
        route = await self._route(session_id)
        await route.github.require_sign_in()
        head = route.branch if route.own == route.into else f"{route.own.owner}:{route.branch}"
        made = await route.github.create(head, base, title.strip(), body, draft)
        self._tell(session_id, f"Opened pull request #{made.number} into {base}: {made.url}")
        return made

    async def page(self, session_id: str, base: str, title: str, body: str) -> ComparePage:
        route = await self._route(session_id)
        return compare_page(route.into, base, route.own, route.branch, title, body)

    async def send_log(self, session_id: str, check: Check) -> None:
        """Gives the model a failed check's log, through the filter, and asks for a fix."""
        name, runtime = short_line(check.name, 80), self._runtimes[session_id]
        if check.job_id is None:
            raise MuxdeskError(f"GitHub has no log of “{name}”. Open the check's own page.")
        self._core.check_settings()
        await self._core.learn_stored_keys()
        command, log = await (await self._route(session_id)).github.job_log(check.job_id)
        with runtime.driving():
            task = runtime.start("running", self._store_log(runtime, command, log, name))
        await asyncio.wait([task])
        await runtime.wait()
        if not task.cancelled():
            task.result()
            request = "That is the log of a check that failed on this branch's pull request. "
            await self._chat.send(session_id, [Text(f"{request}Find the cause and fix it.")])

    async def _store_log(self, runtime: Runtime, command: str, log: str, name: str) -> None:
        """As a command that the user ran."""
        core, session_id, log_id = self._core, runtime.session_id, new_id("log")
        setup, path = await set_up_turn(runtime), core.home.log_path(session_id, log_id)
        await asyncio.to_thread(lambda: write_log(path, _LINE_TIME.sub("", log)))
        arguments = json.dumps({"script": command, "display_name": f"Log of {name}"})
        call = ToolCall(new_id("call"), "bash", arguments)
        filtered = await core.output_filter.filter(
            Output(path, log_id, command, 1, intent=name, call_id=call.id, is_script=False),
            settings=setup.settings_for(1),
            session_model=setup.session.model,
            branch=core.journal.history(session_id),
        )
        result = ToolResult(
            call.id, call.name, f"The check “{name}” failed.\n{filtered.text}", "error"
        )
        result = replace(result, log_id=log_id, outputs=(filtered.record,))
        ran = Message("notice", (Text(command), call), notice=Notice("command"))
        core.journal.append(session_id, ran)
        core.journal.append(session_id, Message("tool", (result,)))
        count_savings(core, session_id, result)

    async def _route(self, session_id: str) -> _Route:
        checkout = await self._checkout(session_id)
        branches = await asyncio.to_thread(Branches, checkout)
        branch = branches.require_branch("open a pull request")
        remotes = await asyncio.to_thread(lambda: (branches.push_remote, branches.base_remote))
        if not remotes[0]:
            raise MuxdeskError(f"Push {branch} first, to choose among the remotes.")
        user = await self._as_user(checkout)
        own, into = [await _site_of(branches, remote, user) for remote in remotes]
        return _Route(branches, branch, own, into, GitHub(user, into))


async def _site_of(branches: Branches, remote: str, user: AsUser) -> Address:
    address = await asyncio.to_thread(branches.address, remote)
    if address is None:
        raise MuxdeskError(f"The remote {remote} is not on a web site, so it has no pull requests.")
    # Such as `work` or `github.com-work`, from the user's ssh config.
    is_alias = not re.search(r"\.[a-z0-9]+$", address.host)
    if address.is_ssh and is_alias and user.find("ssh"):
        said = (await user.run("ssh", "-G", "--", address.host)).stdout
        if named := re.search(r"^hostname (?:ssh\.)?([\w.-]+)$", said, re.MULTILINE):
            address = replace(address, host=named[1])
    return replace(address, is_ssh=False)
