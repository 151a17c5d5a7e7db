"""Pulling and pushing a checkout's branch. Nothing here forces, stashes or leaves a conflict."""

import re
from asyncio import to_thread
from collections.abc import Callable
from contextlib import suppress

from muxdesk.base.amounts import format_count
from muxdesk.base.errors import MuxdeskError
from muxdesk.base.labels import listed
from muxdesk.protocol.repository import BehindError, Branch, DivergedError, Joining, RemoteError
from muxdesk.workplace.as_user import AsUser
from muxdesk.workplace.branches import Branches, in_the_way, ref_of, remember_upstream
from muxdesk.workplace.checkout import Checkout
from muxdesk.workplace.git import FOR_BRINGING_BACK, Git, GitError, require_git
from muxdesk.workplace.planted import refuse_planted
from muxdesk.workplace.worktrees.conflicts import changed_names, merge_trees, spare_ignored_files

# A hook may run a project's tests.
_HOOK_PATIENCE = 10
_NO_CREDENTIALS = re.compile(
    r"terminal prompts disabled|Authentication failed|Permission denied \(|Host key verification"
)
_IS_BEHIND = re.compile(r"^!\t.*\[rejected\] \((?:fetch first|non-fast-forward)", re.MULTILINE)
_CHATTER = re.compile(r"hint: |To |Done$|\s*$|(?:remote: )?(?:\w+ objects|Total|Delta|Resolving)\b")
_TAIL_LINES = 5


class Syncing:
    """`keep_log` stores what a failed command printed, and returns its id."""

    def __init__(self, checkout: Checkout, user: AsUser, keep_log: Callable[[str], str]) -> None:
        self._checkout, self._user, self._keep_log = checkout, user, keep_log

    async def push(self, remote: str = "") -> str:
        """To the branch of the same name, whatever its upstream is. Returns what it did."""
        branches, remote = await to_thread(self._before_pushing, remote)
        branch = branches.head.branch or ""
        known = branches.on(remote, branch)
        count = await to_thread(
            branches.count, "HEAD", "--not", ref_of(known) if known else f"--remotes={remote}"
        )
        checks = branches.config.get("push.recursesubmodules", "no") not in ("no", "false")
        said = await self._git(
            "Nothing was pushed",
            *("-c", f"remote.{remote}.mirror=false", "push", "--porcelain", "--progress"),
            *("--no-follow-tags", f"--recurse-submodules={'check' if checks else 'no'}"),
            # With both sides named, git consults no configured refspec, and so no `+`.
            *("--", remote, f"refs/heads/{branch}:refs/heads/{branch}"),
            patience=_HOOK_PATIENCE,
        )
        await to_thread(remember_upstream, self._checkout, branch, remote)
        if re.search(r"^=\t", said, re.MULTILINE):
            return ""
        return f"Pushed {format_count(count, 'commit') if count else branch} to {remote}/{branch}."

    def _before_pushing(self, remote: str) -> tuple[Branches, str]:
        branches = Branches(self._checkout)
        branch, remote = branches.require_branch("push"), remote or branches.push_remote
        if branches.head.commit is None:
            raise MuxdeskError(f"{branch} has no commit yet. Commit first.")
        if remote not in branches.remotes:
            raise MuxdeskError(f"Choose the remote to push to: {', '.join(branches.remotes)}.")
        refuse_planted(self._checkout, remote)
        return branches, remote

    async def fetch(self) -> None:
        for remote in await to_thread(self._remotes_to_fetch):
            fetch = ("fetch", "--progress", "--recurse-submodules=no", "--refmap=", "--", remote)
            # A mirror's refspec would overwrite the local branches.
            await self._git("Nothing was pulled", *fetch, *await to_thread(self._refspecs, remote))

    def _refspecs(self, remote: str) -> list[str]:
        given = self._checkout.git.ask("config", "--get-all", f"remote.{remote}.fetch") or ""
        kept = [each for each in given.split("\n") if ":refs/remotes/" in each or each[:1] == "^"]
        return kept or [f"+refs/heads/*:refs/remotes/{remote}/*"]

    def _remotes_to_fetch(self) -> list[str]:
        branches = Branches(self._checkout)
        branches.require_branch("pull")
        own = dict.fromkeys(filter(None, (branches.push_remote, branches.tracked[0])))
        for remote in own or branches.remotes:
            refuse_planted(self._checkout, remote)
        return list(own or branches.remotes)

    async def take_fetched(self, how: Joining | None) -> str:
        """Raises DivergedError if that takes more than a fast-forward, unless told `how`."""
        upstream, count, how = await to_thread(self._plan, how)
        if not count:
            return ""
        merge = ("merge", "--commit", "--no-squash", "--no-overwrite-ignore")
        command = {
            None: (*merge, "--ff-only"),
            "merge": (*merge, "--ff", "--no-edit", "-m", f"Merge {upstream.name}"),
            "rebase": ("rebase", "--no-autosquash", "--no-update-refs", "--rebase-merges"),
        }[how]
        try:
            words = (*command, "--no-autostash", ref_of(upstream))
            await self._git("Nothing was pulled", *words, patience=_HOOK_PATIENCE)
        except BaseException:
            if how:
                # There were no uncommitted changes for this to lose.
                with suppress(GitError):
                    await to_thread(Git(self._checkout.root, trusted=True).run, how, "--abort")
            raise
        way = f", with a {how}" if how else ""
        return f"Pulled {format_count(count, 'commit')} from {upstream.name}{way}."

    def _plan(self, how: Joining | None) -> tuple[Branch, int, Joining | None]:
        checkout, branches = self._checkout, Branches(self._checkout)
        branch, upstream = branches.require_branch("pull"), branches.upstream()
        refuse_planted(checkout)
        if upstream is None:
            raise MuxdeskError(f"{branch} is on no remote, so there is nothing to pull.")
        theirs = ref_of(upstream)
        if branches.head.commit is None:
            return upstream, int(checkout.git.text("rev-list", "--count", theirs, "--")), None
        behind, ahead = branches.count(f"HEAD..{theirs}"), branches.count(f"{theirs}..HEAD")
        if not (behind and ahead):
            return upstream, behind, None
        counts = f"{format_count(ahead, 'commit')} of its own, and {upstream.name} has {behind:,}"
        text = f"{branch} has {counts}."
        if edited := [each.path for each in checkout.status() if not each.untracked]:
            raise MuxdeskError(f"{text} Commit your changes to {listed(edited)}, then pull again.")
        require_git(FOR_BRINGING_BACK, "Joining branches that have diverged")
        merged, conflicts = merge_trees(Git(checkout.root, trusted=True), "HEAD", theirs)
        if conflicts:
            raise DivergedError(f"{text} Both changed {listed(conflicts)}.", upstream.name, ())
        ways: tuple[Joining, ...] = ("merge",)
        # Pushed commits are not rebased: the next push would have to be forced.
        if ahead == branches.count("HEAD", "--not", "--remotes"):
            usual = branches.setting("rebase") or branches.config.get("pull.rebase", "false")
            merges = usual.lower() in ("false", "no", "off", "0")
            ways = ("merge", "rebase") if merges else ("rebase", "merge")
        if how not in ways:
            raise DivergedError(text, upstream.name, ways)
        for passed in (merged, theirs) if how == "rebase" else (merged,):
            spare_ignored_files(checkout, changed_names(checkout, "HEAD", passed))
        return upstream, behind, how

    async def _git(self, failure: str, *arguments: str, patience: int = 1) -> str:
        ran = await self._user.run("git", *arguments, patience=patience)
        if not ran.exit_code:
            return ran.stdout
        if _IS_BEHIND.search(ran.stdout):
            raise BehindError(
                f"{failure}: the remote branch has commits that you lack. Pull first."
            )
        if arguments[0] == "merge" and (error := in_the_way(ran.stderr, "Pulling")):
            raise error
        said = re.sub(r"(?<=://)[^/\s]*@|[^\r\n]*\r(?!\n)", "", ran.stdout + ran.stderr)
        tail = [line.rstrip()[:200] for line in said.split("\n") if not _CHATTER.match(line)]
        why = "git or a hook refused."
        if _NO_CREDENTIALS.search(said):
            why = (
                "git could not sign in, and cannot ask you here. Set up a credential helper or an "
                "ssh agent, and try once in a terminal."
            )
        text = "\n".join((f"{failure}: {why}", *tail[-_TAIL_LINES:]))
        raise RemoteError(text, self._keep_log(said))
