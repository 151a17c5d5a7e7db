"""What a commit of chosen files takes, and what a model needs to word it. It all blocks."""

import os
import shlex
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.files import decode_text, looks_binary
from muxdesk.protocol.repository import FileStatus
from muxdesk.workplace.checkout import Checkout
from muxdesk.workplace.git import Git
from muxdesk.workplace.partial_commit import index_for
from muxdesk.workplace.planted import refuse_planted

_RECENT_SUBJECTS = 10
MOST_LISTED = 200
MOST_SHOWN = 40
PLAIN_DIFF = ("--no-ext-diff", "--no-textconv", "--no-color", "--find-renames")


def choose(checkout: Checkout, paths: Collection[str]) -> tuple[list[FileStatus], bool]:
    """The chosen files' states, and whether they are all that is staged."""
    status, wanted = checkout.status(), set(paths)
    chosen = [each for each in status if each.path in wanted]
    if stale := wanted.difference(each.path for each in chosen):
        raise MuxdeskError(f"{min(stale)} has no uncommitted change any more. Choose again.")
    if not chosen:
        raise MuxdeskError("Choose at least one file to commit.")
    if conflicted := [each.path for each in status if each.conflicted]:
        raise MuxdeskError(f"{conflicted[0]} has a conflict. Resolve it, and `git add` the file.")
    return chosen, all(each.path in wanted or each.code[0] in " ?" for each in status)


def commit_script(
    checkout: Checkout, paths: Collection[str], blobs: Mapping[str, str], message: str, spare: Path
) -> str:
    """It commits the files as they are on disk, and leaves the index as it was if that fails.

    Those in `blobs` go in with that content, through another index.
    What it reads is put in the folder `spare`.
    """
    if not message.strip():
        raise MuxdeskError("The commit needs a message.")
    refuse_planted(checkout)
    chosen, all_staged = choose(checkout, paths)
    merging = checkout.resolve("MERGE_HEAD") or checkout.resolve("CHERRY_PICK_HEAD")
    if merging and (blobs or not all_staged):
        raise MuxdeskError("A merge is under way, so its commit must take every staged file.")

    def listed(name: str, names: Sequence[str]) -> str:
        # Not GIT_LITERAL_PATHSPECS, which the hooks would inherit.
        (spare / name).write_bytes(b"".join(b":(literal)%b\0" % os.fsencode(n) for n in names))
        return f"--pathspec-file-nul --pathspec-from-file={shlex.quote(str(spare / name))}"

    (spare / "message").write_bytes(message.replace("\0", "").encode(errors="replace"))
    commit = f"git commit --file={shlex.quote(str(spare / 'message'))}"
    if blobs:
        whole = _names([each for each in chosen if each.path not in blobs])
        index_for(checkout, whole, blobs, spare / "index")
        return f"GIT_INDEX_FILE={shlex.quote(str(spare / 'index'))} {commit}"
    if not merging:
        commit += f" --only {listed('all', _names(chosen))}"
    elif unstaged := [each.path for each in chosen if each.code[1] != " "]:
        commit += f" --include {listed('all', unstaged)}"
    if not (new := [each.path for each in chosen if each.untracked]):
        return commit
    files = listed("new", new)
    forget = shlex.quote(f"git rm --cached --force --quiet --ignore-unmatch {files}")
    return f"trap {forget} EXIT\ngit add --intent-to-add {files} && {commit} && trap - EXIT"


def describe_change(
    checkout: Checkout,
    paths: Collection[str],
    blobs: Mapping[str, str],
    chars: int,
    shown_as: Callable[[Path, str], str],
) -> str:
    """Recent subjects for their style, then the files and about `chars` of their differences.

    `shown_as` gets each file's difference before it is cut, which could hide a secret's shape.
    """
    chosen, _ = choose(checkout, paths)
    git, head = checkout.git, checkout.resolve("HEAD")
    recent = head and git.run("log", f"-{_RECENT_SUBJECTS}", "--no-merges", "--format=%s").stdout
    shown = (
        (e.path, _difference(git, head, e, blobs.get(e.path), chars)) for e in chosen[:MOST_SHOWN]
    )
    return tagged(
        recent_subjects=shown_as(git.folder, decode_text(recent or b"")),
        files="\n".join(f"{each.code} {each.path}" for each in chosen[:MOST_LISTED]),
        diff=fitted([shown_as(git.folder / name, text) for name, text in shown], chars),
    )


def fitted(differences: Sequence[str], chars: int) -> str:
    kept = []
    # Shortest first, so that a lock file takes only what the others leave.
    for done, text in enumerate(sorted(differences, key=len)):
        share = chars // (len(differences) - done)
        kept.append(text if len(text) <= share else f"{text[:share]}\n[cut]")
        chars -= min(len(text), share)
    return "\n".join(kept)


def tagged(**sections: str) -> str:
    return "\n\n".join(f"<{tag}>\n{text.strip()}\n</{tag}>" for tag, text in sections.items())


def _difference(git: Git, head: str | None, file: FileStatus, blob: str | None, chars: int) -> str:
    if head and not file.untracked:
        sides = (f"{head}:{file.path}", blob) if blob else (head, "--", *_names([file]))
        return decode_text(git.run("diff", *PLAIN_DIFF, *sides).stdout[: 4 * chars])
    path, text = git.folder / file.path, ""
    if path.is_file() and not path.is_symlink() and os.access(path, os.R_OK):
        with path.open("rb") as opened:
            text = decode_text(opened.read(4 * chars))
    return f"new file {file.path}\n{'' if looks_binary(text) else text}"


def _names(files: Sequence[FileStatus]) -> list[str]:
    return [name for each in files for name in (each.path, each.renamed_from) if name]
