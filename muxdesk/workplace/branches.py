"""A checkout's branches, and how it stands with its remotes. It blocks, and never fetches."""

import os
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.labels import format_path, listed
from muxdesk.base.sandbox_writes import is_being_written
from muxdesk.protocol.repository import Branch, Standing
from muxdesk.workplace.checkout import Checkout
from muxdesk.workplace.forges import Address, parse_address
from muxdesk.workplace.git import Git, GitError
from muxdesk.workplace.planted import refuse_planted, sharing_folders
from muxdesk.workplace.worktrees.snapshots import LONG_SECS

_TRUNKS = ("main", "master", "trunk", "develop")
_UNDER_WAY = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


def ref_of(branch: Branch) -> str:
    return f"refs/{'remotes' if branch.remote else 'heads'}/{branch.name}"


def own_name(branch: Branch) -> str:
    """Less its remote's."""
    return branch.name.removeprefix(f"{branch.remote}/") if branch.remote else branch.name


class Branches:
    """It reads the refs and the config once."""

    def __init__(self, checkout: Checkout) -> None:
        self.checkout, self._git, self.head = checkout, checkout.git, checkout.head()
        entries = (each.partition("\n") for each in self._git.fields("config", "-z", "--list"))
        self.config = {key: value for key, _, value in entries}
        keys = (key for key in self.config if key.startswith("remote.") and key.endswith(".url"))
        names = (key.removeprefix("remote.").removesuffix(".url") for key in keys)
        self.remotes = tuple(sorted(names, key=lambda name: name != "origin"))

    @cached_property
    def all(self) -> dict[str, Branch]:
        """By ref: the local ones first, and among them the latest."""
        columns = "--format=%(refname)%00%(symref)%00%(worktreepath)"
        order = ("--sort=-committerdate", "refs/heads", "refs/remotes")
        found = []
        for line in filter(None, self._git.text("for-each-ref", columns, *order).split("\n")):
            ref, is_alias, used_in = line.split("\0")
            _, kind, name = ref.split("/", 2)
            remote = max((r for r in self.remotes if name.startswith(f"{r}/")), default="")
            if kind == "heads":
                found.append(Branch(name, used_in="" if name == self.head.branch else used_in))
            elif remote and not is_alias:
                found.append(Branch(name, remote))
        return {ref_of(each): each for each in sorted(found, key=lambda each: bool(each.remote))}

    def on(self, remote: str, name: str | None) -> Branch | None:
        return self.all.get(f"refs/remotes/{remote}/{name}") if name else None

    def setting(self, key: str) -> str:
        """Of the branch that is checked out."""
        return self.config.get(f"branch.{self.head.branch}.{key}", "")

    def count(self, *revisions: str) -> int:
        if self.head.commit is None:
            return 0
        return int(self._git.text("rev-list", "--count", *revisions, "--"))

    @property
    def tracked(self) -> tuple[str, str]:
        """The remote and the name of its upstream."""
        remote, name = self.setting("remote"), self.setting("merge").removeprefix("refs/heads/")
        return (remote, name) if remote in self.remotes and name else ("", "")

    @cached_property
    def push_remote(self) -> str:
        remote, name = self.tracked
        chosen = (self.setting("pushremote"), self.config.get("remote.pushdefault", ""))
        having = [each for each in self.remotes if self.on(each, self.head.branch)]
        # One that follows another project's main is seldom meant to be pushed there.
        likely = (remote * (name == self.head.branch), *(having if len(having) == 1 else ()))
        only = self.remotes if len(self.remotes) == 1 else ()
        return next((each for each in (*chosen, *likely, *only) if each in self.remotes), "")

    @property
    def published(self) -> Branch | None:
        return self.on(self.push_remote, self.head.branch)

    def upstream(self) -> Branch | None:
        """What a push must catch up with comes before a branch of another name."""
        own = self.published
        is_behind = own and self.count(f"HEAD..{ref_of(own)}")
        return own if is_behind else self.on(*self.tracked) or own

    @property
    def base_remote(self) -> str:
        """A fork's pull request goes to the project that it was forked from."""
        named = (r for r in self.remotes if self.config.get(f"remote.{r}.gh-resolved") == "base")
        usual = (*named, "upstream", self.tracked[0], self.push_remote, *self.remotes)
        return next((each for each in usual if each in self.remotes), "")

    def base(self, started_from: str = "") -> Branch | None:
        if not (remote := self.base_remote):
            return None
        prefix = f"refs/remotes/{remote}/"
        default = (self._git.ask("symbolic-ref", "-q", f"{prefix}HEAD") or "").removeprefix(prefix)
        trunks = [each for each in (default, *_TRUNKS) if self.on(remote, each)]
        if trunks[:1] == [self.head.branch] and remote == self.push_remote:
            return None
        names = (started_from.removeprefix(f"{remote}/"), self.tracked[1], *trunks)
        found = (b for name in names if (b := self.on(remote, name)) and b != self.published)
        return next(found, None)

    def address(self, remote: str) -> Address | None:
        if not remote:
            return None
        # With `insteadOf`, either the config or what git makes of it may be a mere alias.
        urls = (
            self._git.text("remote", "get-url", "--", remote),
            self.config[f"remote.{remote}.url"],
        )
        return next(filter(None, map(parse_address, urls)), None)

    def standing(self, started_from: str = "") -> Standing:
        bare = Standing(self.head, len(self.checkout.status()), self.remotes)
        if not (self.remotes and self.head.branch):
            return bare
        own, upstream, base = self.published, self.upstream(), self.base(started_from)
        return replace(
            bare,
            remote=self.push_remote,
            is_published=own is not None,
            unpushed=self.count("HEAD", "--not", ref_of(own) if own else "--remotes"),
            upstream=upstream,
            behind=self.count(f"HEAD..{ref_of(upstream)}") if upstream else 0,
            base=base,
            proposed=self.count(f"{ref_of(base)}..HEAD") if base else 0,
            is_on_a_forge=self.address(self.base_remote) is not None,
        )

    def require_branch(self, verb: str) -> str:
        refuse_unfinished(self.checkout)
        if self.head.branch is None:
            raise MuxdeskError(f"HEAD is detached. Create or switch to a branch, then {verb}.")
        if not self.remotes:
            raise MuxdeskError(
                "This repository has no remote. Add one with `git remote add origin ADDRESS`."
            )
        return self.head.branch


def refuse_unfinished(checkout: Checkout) -> None:
    for name, what in _UNDER_WAY.items():
        if (checkout.git_dir / name).exists():
            raise MuxdeskError(f"A {what} is under way. Finish or abort it first.")


def create_branch(checkout: Checkout, name: str) -> str:
    """At HEAD, so no file changes."""
    refuse_unfinished(checkout)
    is_valid = checkout.git.ask("check-ref-format", f"refs/heads/{name.replace(chr(0), ' ')}")
    if is_valid is None or name.startswith(("-", "+", "refs/")) or name in ("HEAD", "@"):
        raise MuxdeskError(f"“{name}” cannot name a branch. Use letters, digits, “-” and “/”.")
    for other in Branches(checkout).all.values():
        ours, theirs = f"{name}/".lower(), f"{other.name}/".lower()
        if ours == theirs or (
            not other.remote and (ours.startswith(theirs) or theirs.startswith(ours))
        ):
            raise MuxdeskError(f"There is already a branch {other.name}. Choose another name.")
    checkout.git.run("switch", "--no-track", "--create", name)
    return name


def switch_branch(checkout: Checkout, name: str) -> str:
    """Uncommitted changes come along, or it refuses. Returns the local branch's name."""
    refuse_unfinished(checkout)
    refuse_planted(checkout)
    branches = Branches(checkout)
    wanted = branches.all.get(f"refs/heads/{name}") or branches.all.get(f"refs/remotes/{name}")
    if wanted is None:
        raise MuxdeskError(f"There is no branch {name}. Pull to learn of new ones.")
    name = own_name(wanted)
    wanted = branches.all.get(f"refs/heads/{name}", wanted)
    if wanted.used_in:
        raise MuxdeskError(f"{name} is checked out in {format_path(wanted.used_in)}.")
    loose = ("HEAD", "--not", "--branches", "--remotes", "--tags")
    if branches.head.branch is None and branches.count(*loose):
        raise MuxdeskError("No branch has the commits made here. Create one for them first.")
    target = ("--no-track", f"--create={name}", ref_of(wanted)) if wanted.remote else ("--", name)
    careful = ("--no-overwrite-ignore", "--no-recurse-submodules", "--no-guess")
    try:
        Git(checkout.root, trusted=True).run("switch", *careful, *target, timeout=LONG_SECS)
    except GitError as error:
        raise in_the_way(error.stderr, f"Switching to {name}") or error from None
    if wanted.remote:
        remember_upstream(checkout, name, wanted.remote)
    return name


def in_the_way(said: str, action: str) -> MuxdeskError | None:
    """Git indents the names of the files that it will not overwrite."""
    if names := [line[1:] for line in said.split("\n") if line.startswith("\t")]:
        return MuxdeskError(
            f"{action} would overwrite your uncommitted {listed(names)}, so nothing was changed. "
            "Commit or move that first."
        )
    return None


def remember_upstream(checkout: Checkout, branch: str, remote: str) -> None:
    """Unless it has one. A new config file, as git writes, would be open to running sandboxes."""
    has_one = checkout.git.ask("config", f"branch.{branch}.merge")
    # A change now would look like a sandboxed command's.
    if has_one or any(map(is_being_written, sharing_folders(checkout.common_dir))):
        return
    branch, remote = (each.replace("\\", r"\\").replace('"', r"\"") for each in (branch, remote))
    lines = f'\n[branch "{branch}"]\n\tremote = "{remote}"\n\tmerge = "refs/heads/{branch}"\n'
    with suppress(OSError), (checkout.common_dir / "config").open("ab") as config:
        config.write(os.fsencode(lines))
