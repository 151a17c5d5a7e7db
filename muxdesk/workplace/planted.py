"""Keeps git from running, with the user's rights, what a sandboxed chat put in a repository.

The sandbox makes the config and hooks of an existing repository read-only. A command can still
make a new one, and fill in both. It all blocks.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from muxdesk.base import advice
from muxdesk.base.errors import MuxdeskError
from muxdesk.base.labels import listed
from muxdesk.base.repositories import is_repository, read_git_file
from muxdesk.base.sandbox_writes import exposed_folders, is_sandbox_made, was_written, writer_among
from muxdesk.workplace.checkout import Checkout
from muxdesk.workplace.forges import parse_address
from muxdesk.workplace.git import Git

# Any other setting may name a program, or lead the user's credentials elsewhere.
_HARMLESS = re.compile(
    r"core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode"
    r"|symlinks|autocrlf|eol)|user\.(name|email)|extensions\.(objectformat|refstorage)"
    r"|remote\..+\.(fetch|push|mirror|tagopt|gh-resolved)|remote\.pushdefault|pull\.(rebase|ff)"
    r"|branch\..+\.(remote|pushremote|merge|rebase|description|(vscode|gh)-merge-base)"
    r"|push\.(default|autosetupremote)|submodule\..+\.(url|active)|submodule\.active"
    r"|init\.defaultbranch|commit\.gpgsign|merge\.ff|lfs\.repositoryformatversion"
)
_ADDRESS = re.compile(r"remote\..+\.(url|pushurl)")


def refuse_planted(checkout: Checkout, remote: str = "") -> None:
    """With `remote`, also if that is a repository on this disk, whose hooks would run here."""
    found = dict(_planted(checkout.root))
    for option in ("--push", "--all") if remote else ():
        for url in checkout.git.text("remote", "get-url", "--all", option, "--", remote).split(
            "\n"
        ):
            path = checkout.root / os.path.expanduser(url.removeprefix("file://"))
            for each in () if parse_address(url) else (path, Path(f"{path}.git")):
                found.update(_planted(each) if each.is_dir() else ())
    if found:
        raise MuxdeskError(
            f"A sandboxed chat may have written {listed(list(found))}, which git "
            "would use outside the sandbox. Check that, then run "
            f"`{advice.command('trust', next(iter(found.values())))}`."
        )


def sharing_folders(git_dir: Path) -> list[Path]:
    """The checkouts from whose sandbox this git directory can be reached."""
    linked = (each.parent / read_git_file(each) for each in git_dir.glob("worktrees/*/gitdir"))
    return [git_dir.parent if git_dir.name == ".git" else git_dir, *(e.parent for e in linked)]


def _planted(root: Path) -> Iterator[tuple[str, Path]]:
    """Each with the folder to trust, which for a worktree may be its repository's."""
    git = Git(root)
    shared = root / git.text("rev-parse", "--git-common-dir")
    owner = shared.parent if shared.name == ".git" else root
    hooks, is_made = shared / "hooks", is_sandbox_made(shared)
    # Once git has replaced its config, that is no longer read-only in a sandbox that runs on.
    writer = writer_among(shared / "config", sharing_folders(shared))
    words = git.fields("config", "-z", "--list", "--show-scope", "--show-origin")
    for scope, origin, entry in zip(words[::3], words[1::3], words[2::3], strict=True):
        key, _, value = entry.partition("\n")
        if key == "core.hookspath" and scope != "command":
            hooks = root / os.path.expanduser(value)
        if _HARMLESS.fullmatch(key) or (_ADDRESS.fullmatch(key) and "::" not in value[:40]):
            continue
        # Git writes its config anew for each change, so the file's time alone can miss it.
        is_own = scope in ("local", "worktree")
        file = root / origin.removeprefix("file:")
        if (is_own and (is_made or writer)) or (origin.startswith("file:") and was_written(file)):
            yield f"the git setting {re.sub('//[^/]*@', '//', key)}", writer or owner
    for hook in hooks.iterdir() if hooks.is_dir() else ():
        if "." not in hook.name and hook.is_file() and was_written(hook):
            yield f"the hook {hook.name}", root if hook.is_relative_to(root) else owner
    # To see whether a submodule has changes, git runs there too.
    if is_repository(root) and exposed_folders(root):
        for entry in git.fields("ls-files", "-z", "--stage"):
            inner = root / entry.partition("\t")[2] if entry.startswith("160000") else None
            if inner and is_repository(inner) and root.resolve() in inner.resolve().parents:
                yield from _planted(inner)
