"""Which changes a turn's commands account for. Everything here blocks.

No system tells an ordinary user which process wrote a file. So a change is the turn's only if a
command's words and the time of the change both point to it, and nothing in it is someone else's.
"""

import glob
import os
import re
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache, cached_property
from itertools import islice
from pathlib import Path, PurePath
from typing import Literal, NamedTuple

from muxdesk.base.repositories import repository_root
from muxdesk.protocol.changes import Version
from muxdesk.workplace.checkpoints.authorship import Authorship
from muxdesk.workplace.checkpoints.contents import Text, telling_lines
from muxdesk.workplace.checkpoints.ignored import is_generated
from muxdesk.workplace.checkpoints.ledger import Change, Write
from muxdesk.workplace.checkpoints.programs import Program, Programs
from muxdesk.workplace.checkpoints.scripts import Action, actions_of, literal_path
from muxdesk.workplace.git import Git, GitError

# A program that runs for longer accounts only for files that its command line names.
QUICK_SECS = 1.0
# A `sed` before or after a test run is done within this of the script's start or end.
_EDGE_SECS = 0.5
# Files get their times from a coarser clock.
CLOCK_SLACK_SECS = 0.02
# From a write's record until the file is on disk.
_WRITE_SECS = 0.3
_MOST_MATCHES = 500
_PROSE = ("", ".md", ".markdown", ".txt", ".rst", ".org", ".adoc", ".tex", ".csv")
_TOKEN = re.compile(rb"[\w\x80-\xff]+|[-+*/<>=!&|%]")


class Call(NamedTuple):
    """A script that the turn ran, with times as `time.time` gives them."""

    script: str
    folder: str
    started: float
    # Until when it is known to have run, and whether it got to its end.
    until: float
    finished: bool = True
    # How long it is known to have waited for its shell, as a chat's first command does.
    delay: float = 0.0
    # What it was given besides, such as an MCP tool's long arguments.
    input: str = ""

    @property
    def is_quick(self) -> bool:
        return self.finished and self.until - self.started - self.delay <= QUICK_SECS

    def first(self, seconds: float) -> tuple[float, float]:
        return self.started, min(self.started + self.delay + seconds, self.until)


_Covers = Literal[
    "tree",
    "file",
    "content",
    "deletion",
    "mode",
    "layout",
    "new",
    "generated",
    "reached",
    "fix",
    "unpacked",
    "checked out",
]


class _Claim(NamedTuple):
    # tree: any change at or below the path. file: any to that very file. content: the same, but
    # for deleting it. layout: one that keeps every word. new: a new file, or one in a new folder.
    # generated: new build output. reached: any to a file that a program's text leads to.
    # fix: any to existing code. unpacked: a file that is older than the command. checked out: a
    # deletion, or content that git holds.
    covers: _Covers
    since: float
    until: float
    # Whether the command writes only its own words there. None if it does not name the file.
    is_literal: bool | None = False
    # It holds only if the change reads like the work of such a command.
    reads_like: Literal["program", "formatter"] | None = None


class Evidence:
    def __init__(
        self,
        calls: Sequence[Call],
        programs: Programs,
        changes: Sequence[Change],
        new_folders: Collection[str],
        read: Callable[[str], bytes],
    ) -> None:
        self._changes = changes
        self._before = {each.path: each.before for each in changes}
        self._old_digests = {each.before.digest for each in changes if each.before}
        self._new_folders = set(new_folders)
        self._read = read
        self._by_path: dict[str, set[_Claim]] = defaultdict(set)
        self._by_pattern: list[tuple[Sequence[str], _Claim]] = []
        texts = []
        for call in calls if changes else ():
            script, *inner = programs.run_by(call.script, call.folder)
            texts += [script, *inner, Program(call.input, call.folder, is_shell=False)]
            # Beside another wait, there is no telling when an inner script ran.
            is_timed = call.is_quick or sum(each.takes_time for each in script.actions) == 1
            for each in (script, *(each for each in inner if each.is_shell and is_timed)):
                self._add_claims(call._replace(script=each.text, folder=each.folder))
        gone = (self._text(each.before) or "" for each in changes if not each.after)
        self._authorship = Authorship(texts, min((c.started for c in calls), default=0), gone)

    def _add_claims(self, call: Call) -> None:
        for pattern, claim in set(_claims(call, self._new_folders)):
            if (path := literal_path(pattern)) is None:
                self._by_pattern += [(PurePath(p).parts, claim) for p in _spellings(pattern)]
            else:
                for spelling in {*_spellings(path), os.path.realpath(path)}:
                    self._by_path[spelling].add(claim)

    def judged(
        self,
        writes: Mapping[str, Sequence[Write]],
        seen_at: Mapping[str, Collection[float]],
        since: float,
        links: Mapping[str, int],
    ) -> list[Change]:
        """Marks as shared what neither a write nor a command accounts for.

        `seen_at` has the times of changes that were noticed before the last, and `links` has the
        inodes of files with several names.
        """
        certain, changes = set(), self._changes
        for change in changes:
            own = writes.get(change.path, [])
            found = [change.before and change.before.digest, *(w.after or None for w in own)]
            left = [*(write.before for write in own), change.after and change.after.digest]
            # The time of a write says nothing of a command.
            seen = seen_at.get(change.path, ())
            times = {at for at in seen if not any(_is_time_of(write, at) for write in own)}
            if change.after and not (own and found[-1] == left[-1]):
                with suppress(OSError):
                    times.add(os.lstat(change.path).st_ctime)
            # An older time came with a folder that was moved. One to come is a file server's.
            times = {at for at in times if since - CLOCK_SLACK_SECS <= at <= time.time()}
            if (own and found == left) or self.accounts_for(change, times, own):
                certain.add(change.path)
        inodes = {links[path] for path in certain & links.keys()}
        certain |= {path for path, inode in links.items() if inode in inodes}
        return self._with_doubt_followed(
            [each._replace(shared=each.shared or each.path not in certain) for each in changes]
        )

    def accounts_for(
        self, change: Change, times: Collection[float], writes: Sequence[Write] = ()
    ) -> bool:
        """`times` are those at which the file is known to have changed. A deletion has none."""
        claims = list(self._matching(change))
        if not _cover(claims, times):
            return False
        if _cover([each for each in claims if not each.reads_like], times):
            return True
        first = change.before or self._before.get(change.renamed_from or "")
        versions = [first, *(side for write in writes for side in write.versions()), change.after]
        steps = zip(versions[::2], versions[1::2], strict=True)
        return all(self._is_explained(change.path, old, new, claims) for old, new in steps)

    def _is_explained(
        self, path: str, old: Version | None, new: Version | None, claims: Sequence[_Claim]
    ) -> bool:
        if new is None or new.digest in ({old.digest} if old else self._old_digests):
            return True
        if old is None and self._authorship.may_generate(path):
            return True
        is_named = old is None or self._authorship.names(path)
        is_named |= any(each.is_literal is not None for each in claims)
        before, after = self._text(old), self._text(new)
        if before is None or after is None:
            return is_named
        by_formatter = any(each.reads_like == "formatter" for each in claims)
        return self._authorship.explains(
            before, after, is_named=is_named, by_formatter=by_formatter
        )

    @cached_property
    def _in_git(self) -> set[str]:
        return _held_by_git([each.path for each in self._changes])

    def _text(self, version: Version | None) -> str | None:
        """None if it is binary."""
        text = Text.of(self._read(version.digest) if version else b"")
        return text.characters if text else None

    def is_literal(self, change: Change) -> bool:
        """Whether the commands that name the file wrote only their own words into it."""
        return {claim.is_literal for claim in self._matching(change)} - {None} == {True}

    def _with_doubt_followed(self, changes: list[Change]) -> list[Change]:
        """Lines may have moved out of a file that undo will leave. Then it must leave them too."""

        def lines(version: Version | None) -> set[bytes]:
            return telling_lines(self._read(version.digest) if version else b"")

        doubtful = [each for each in changes if each.shared]
        certain = [each for each in changes if not each.shared]
        while doubtful and certain:
            gone = set[bytes]().union(
                *(lines(each.before) - lines(each.after) for each in doubtful)
            )
            paths = {each.path for each in doubtful}
            doubtful = [
                each
                for each in certain
                if each.renamed_from in paths or gone & (lines(each.after) - lines(each.before))
            ]
            certain = list(set(certain).difference(doubtful))
        sure = set(certain)
        return [each._replace(shared=each not in sure) for each in changes]

    def _matching(self, change: Change) -> Iterator[_Claim]:
        path = PurePath(change.path)
        for place in map(str, (path, *path.parents)):
            yield from (c for c in self._by_path.get(place, ()) if self._fits(c, change, place))
        for parts, claim in self._by_pattern:
            is_match = len(parts) <= len(path.parts) and all(map(_matches, path.parts, parts))
            if is_match and self._fits(claim, change, str(PurePath(*path.parts[: len(parts)]))):
                yield claim

    def _fits(self, claim: _Claim, change: Change, place: str) -> bool:
        path, before, after, *_ = change
        # A deletion has no time, but is no later than the last change to its folder.
        if after is None and claim.is_literal is None and _folder_changed_at(path) > claim.until:
            return False
        match claim.covers:
            case "tree":
                return True
            case "reached":
                names = filter(None, (path, change.renamed_from))
                return any(self._authorship.may_reach(n, to_remove=not after) for n in names)
            case "fix":
                return bool(before and after) and PurePath(path).suffix not in _PROSE
            case "unpacked":
                with suppress(OSError):
                    return os.lstat(path).st_mtime < claim.since - CLOCK_SLACK_SECS
                return False
            case "checked out":
                return after is None or path in self._in_git
            case "file":
                return place == path
            case "content":
                return place == path and after is not None
            case "deletion":
                return after is None
            case "new":
                return before is None and (place == path or place in self._new_folders)
            case "generated":
                made = (f for f in PurePath(path).parents if str(f) in self._new_folders)
                return before is None and (
                    path.endswith(".pyc") or any(is_generated(f"{f.name}/") for f in made)
                )
        if before is None or after is None:
            return False
        if claim.covers == "mode":
            return before.digest == after.digest
        old, new = (sorted(_TOKEN.findall(self._read(side.digest))) for side in (before, after))
        return old == new


def expanded(pattern: str) -> list[str]:
    """The paths that it stands for now, with the links to their folders resolved."""
    path = literal_path(pattern)
    found = [path] if path else islice(glob.iglob(pattern), _MOST_MATCHES)
    return [_with_real_folder(each) for each in found]


def destinations(action: Action, source: str, new_folders: Collection[str]) -> list[str]:
    """The pattern of where a copy or a move has put that, if it is known. Ask once it has run."""
    if action.destination is None:
        return []
    inside = os.path.join(action.destination, os.path.basename(source))
    if any(map(os.path.lexists, expanded(inside))):
        return [inside]
    is_old_folder = (
        os.path.isdir(p) and p not in new_folders for p in expanded(action.destination)
    )
    return [] if any(is_old_folder) else [action.destination]


def _claims(call: Call, new_folders: Collection[str]) -> Iterator[tuple[str, _Claim]]:
    """Each with the pattern of the paths that it is about. The root stands for any."""
    actions = actions_of(call.script, call.folder)
    slow = [action.position for action in actions if action.takes_time]
    whole = call.started, call.until
    is_quick = call.is_quick
    for action in actions:
        is_first = not slow or action.position <= slow[0]
        is_last = not slow or action.position >= slow[-1]
        if is_quick or action.position in slow or not slow:
            window: tuple[float, float] = whole
        elif is_first:
            window = call.first(_EDGE_SECS)
        elif is_last and call.finished:
            window = call.until - _EDGE_SECS, call.until
        else:
            # Between two waits there is no telling when it ran, so only what has no time is left.
            window = 0.0, 0.0
        spelled = _Claim("content", *window, action.is_literal)
        if action.is_literal and slow:
            # The wait leaves time for a save in the same file.
            spelled = spelled._replace(reads_like="program")
        yield from ((pattern, spelled) for pattern in action.outputs)
        yield from ((pattern, _Claim("new", *window)) for pattern in action.numbered_outputs)
        if action.takes_time:
            yield "/", _Claim("generated", *whole, None)
        if action.kind in ("formats", "runs"):
            yield from _claims_of_program(call, action, is_first, is_last)
            continue
        claim = spelled._replace(covers="tree")
        guess = _Claim("tree", *window, None, "program")
        if action.kind in ("deletes", "moves"):
            on_targets = claim._replace(covers="deletion", is_literal=True)
        elif action.kind == "chmods":
            on_targets = claim._replace(covers="mode", is_literal=True)
        else:
            on_targets = claim._replace(covers="content" if action.kind == "edits" else "file")
        yield from ((pattern, on_targets) for pattern in action.targets)
        for source in action.operands:
            places = destinations(action, source, new_folders)
            yield from ((pattern, claim) for pattern in places)
            if action.destination and is_quick and not places:
                yield action.destination, guess
        if action.has_unnamed and action.kind in ("deletes", "chmods"):
            yield "/", on_targets
        elif action.has_unnamed and is_quick:
            yield "/", guess
        # A file that did not exist, and has the very name that a command writes to, is its own.
        for pattern in (*action.outputs, *(action.targets if action.kind == "edits" else ())):
            if window == (0.0, 0.0) and literal_path(pattern):
                yield pattern, _Claim("new", *whole, action.is_literal)


def _claims_of_program(
    call: Call, action: Action, is_first: bool, is_last: bool
) -> Iterator[tuple[str, _Claim]]:
    whole, formats = (call.started, call.until), action.kind == "formats"
    if call.is_quick:
        yield "/", _Claim("reached", *whole, None, "program")
        if formats:
            yield "/", _Claim("fix", *whole, None, "formatter")
        if action.keeps_times:
            yield "/", _Claim("unpacked", *whole, None)
        if action.checks_out:
            yield "/", _Claim("checked out", *whole, None)
    if formats:
        yield "/", _Claim("layout", *whole, True)
    yield from ((pattern, _Claim("file", *whole)) for pattern in action.targets)
    for pattern in action.operands:
        yield pattern, _Claim("new", *whole)
        if formats and is_first and is_last:
            yield pattern, _Claim("content", *whole, True, "formatter")
        elif is_first or call.is_quick:
            yield pattern, _Claim("file", *call.first(QUICK_SECS), reads_like="program")


def _cover(claims: Sequence[_Claim], times: Collection[float]) -> bool:
    return bool(claims) and all(
        any(each.since - CLOCK_SLACK_SECS <= at <= each.until for each in claims) for at in times
    )


def _held_by_git(paths: Collection[str]) -> set[str]:
    """The files whose content their repository has stored, or that git left in conflict."""
    held, root_of = set(filter(os.path.islink, paths)), cache(repository_root)
    by_root = defaultdict(list)
    for path in paths:
        if os.path.isfile(path) and "\n" not in path and (root := root_of(Path(path).parent)):
            by_root[root].append(path)
    for root, files in by_root.items():
        with suppress(GitError):
            git, listed = Git(root), os.fsencode("".join(f"{path}\n" for path in files))
            ids = git.run("hash-object", "--stdin-paths", input=listed).stdout
            answers = git.run("cat-file", "--batch-check", input=ids).stdout.splitlines()
            held |= {path for path, said in zip(files, answers, strict=True) if b" blob " in said}
            unmerged = (line.partition("\t")[2] for line in git.fields("ls-files", "-zu"))
            held |= {f"{root}/{name}" for name in unmerged}
    return held


def _is_time_of(write: Write, changed_at: float) -> bool:
    return -CLOCK_SLACK_SECS <= changed_at - write.nanoseconds / 1e9 <= _WRITE_SECS


def _folder_changed_at(path: str) -> float:
    for folder in PurePath(path).parents:
        with suppress(OSError):
            return os.lstat(folder).st_ctime
    return 0.0


def _matches(name: str, pattern: str) -> bool:
    return fnmatchcase(name, pattern) and (name[0] != "." or pattern[0] == ".")


def _spellings(path: str) -> set[str]:
    return {path, _with_real_folder(path)}


def _with_real_folder(path: str) -> str:
    folder, name = os.path.split(path)
    return os.path.join(os.path.realpath(folder), name)
