"""What a worktree holds that no commit of its files would: ignored files, and other repositories.

The disk is walked, since git says nothing of a repository made in a tracked folder, or of a file
in a submodule that is not checked out.
"""

import filecmp
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.repositories import is_repository
from muxdesk.workplace.checkout import Checkout
from muxdesk.workplace.checkpoints.ignored import is_generated, is_generated_folder
from muxdesk.workplace.git import name_list
from muxdesk.workplace.worktrees.records import Worktree, changed_at, update_worktree
from muxdesk.workplace.worktrees.snapshots import untracked_files
from muxdesk.workplace.worktrees.submodules import paired_checkouts

# People keep other things under these names too, so they count only beside a build's own file.
_ORDINARY_WORDS = ("build", "dist", "target", "obj", "vendor", "deps", "coverage")
_BUILD_FILE = re.compile(
    r"(?:GNU)?[Mm]akefile|[Jj]ustfile|CMakeLists\.txt|(?:package|composer|deno)\.json|Gemfile"
    r"|(?:pyproject|Cargo)\.toml|setup\.py|go\.mod|pom\.xml|mix\.exs|meson\.build|pubspec\.yaml"
    r"|build\.(?:gradle.*|sbt|zig)|.*\.(?:\w+proj|sln|cabal)"
)
_DOCUMENT = re.compile(
    r".*\.(?:md|csv|tsv|pdf|xlsx|docx|pptx|od[pst]|ipynb|patch|diff|db|sqlite3?|dump"
    r"|parquet|feather|jsonl|ndjson|np[yz]|h5|pkl|joblib|pth?|ckpt|safetensors|onnx|gguf)"
)
# Builds write these kinds too, but seldom at the very top under a name of the user's choosing.
_RESULT = re.compile(
    r"(?!\.|CMake|compile_commands|coverage|.*(?:manifest|[.-](?=\w*\d)\w{8,}\.))"
    r".*\.(?:json|txt|ya?ml|sql|png|jpe?g|gif|svg|mp4)"
)


@dataclass
class Loose:
    """Names start at the worktree's root, and those of folders end with a slash."""

    # Those that the source lacks, or has otherwise.
    files: list[str] = field(default_factory=list)
    repositories: list[str] = field(default_factory=list)
    # Those from which a filter takes something on the way into git, such as a notebook's output.
    stripped: list[str] = field(default_factory=list)
    # Ignored dependencies, caches and build output.
    generated: list[str] = field(default_factory=list)


def loose_in(worktree: Worktree) -> Loose:
    loose, pairs = Loose(), paired_checkouts(*worktree.checkouts())
    root, source = Path(worktree.path), Path(worktree.source)
    try:
        for prefix, (own, _) in pairs.items():
            _walk(own, prefix, loose)
        loose.repositories = sorted(set(loose.repositories) - pairs.keys())
        # These count wherever they lie, unless git tracks them or is about to.
        inside = tuple(loose.generated)
        named = (n for n in (*worktree.copied, *worktree.authored) if n.startswith(inside))
        copies = set(untracked_files(pairs[""][0].git, "--exclude-standard")) & {*worktree.copied}
        loose.files = sorted(
            name
            for name in {*loose.files, *named, *copies}
            if os.path.lexists(root / name)
            and not worktree.is_untouched_copy(name)
            and not _is_same(root / name, source / name)
        )
        loose.stripped = [n for n in loose.stripped if not _is_same(root / n, source / n)]
    except OSError as error:
        raise MuxdeskError(f"Cannot read {error.filename}: {error.strerror}.") from error
    return loose


def set_up_candidates(worktree: Worktree) -> set[str]:
    """The files of the kinds that a set-up script makes: ignored ones, and new links."""
    new = untracked_files(worktree.checkouts()[0].git, "--exclude-standard")
    links = (name for name in new if Path(worktree.path, name).is_symlink())
    return {*loose_in(worktree).files, *links}


def note_set_up_files(worktree: Worktree, earlier: set[str]) -> None:
    """What the script has added to those can be made again, and so is no work."""
    made = set_up_candidates(worktree) - earlier
    copied = {name: changed_at(Path(worktree.path, name)) for name in made}
    update_worktree(worktree, copied={**worktree.copied, **copied})


def note_written_files(worktree: Worktree, paths: Iterable[str]) -> None:
    """What a file tool wrote is work, even in a folder called `build`."""
    names = {os.path.relpath(path, worktree.path) for path in paths if worktree.holds(path)}
    if not names.issubset(worktree.authored):
        update_worktree(worktree, authored=tuple(sorted(names.union(worktree.authored))))


def _walk(checkout: Checkout, prefix: str, loose: Loose) -> None:
    git, root = checkout.git, checkout.root
    known = set(git.fields("ls-files", "-z", "-co", "--exclude-standard"))
    ignored = set(git.fields("ls-files", "-z", "-oi", "--exclude-standard", "--directory"))
    loose.stripped += (prefix + name for name in _stripped(checkout, known))
    file_names, waiting = set(map(os.path.basename, known)), [("", False)]
    while waiting:
        folder, is_ignored = waiting.pop()
        with os.scandir(root / folder) as entries:
            for entry in entries:
                is_folder = entry.is_dir(follow_symlinks=False)
                name = f"{folder}{entry.name}{'/' * is_folder}"
                left_out = is_ignored or name in ignored
                if name.removesuffix("/") == ".git":
                    continue
                if left_out and _is_build_output(root, name):
                    loose.generated.append(prefix + name)
                    documents = _documents_in(root / name, file_names)
                    loose.files += (prefix + name + each for each in documents)
                elif is_folder and is_repository(entry.path):
                    loose.repositories.append(prefix + name)
                elif is_folder:
                    waiting.append((name, left_out))
                elif name not in known and (entry.is_symlink() or entry.is_file()):
                    loose.files.append(prefix + name)


def _stripped(checkout: Checkout, names: set[str]) -> list[str]:
    """The files that a filter changes, which has no way to change them back."""
    git = checkout.git
    if git.ask("config", "--get-regexp", r"^filter\..*\.clean$") is None:
        return []
    words = git.fields("check-attr", "-z", "--stdin", "filter", input=name_list(names))
    drivers = dict(zip(words[::3], words[2::3], strict=True))
    one_way = {
        driver
        for driver in set(drivers.values())
        if git.ask("config", f"filter.{driver}.clean")
        and git.ask("config", f"filter.{driver}.smudge") in (None, "cat")
    }
    files = [n for n, each in drivers.items() if each in one_way and (git.folder / n).is_file()]
    if not files:
        return []
    hashed = (git.text("hash-object", how, "--", *files) for how in ("--filters", "--no-filters"))
    pairs = zip(files, *(each.split() for each in hashed), strict=True)
    return [name for name, filtered, plain in pairs if filtered != plain]


def _is_build_output(root: Path, name: str) -> bool:
    """By its own name, and not by that of a tracked folder above it."""
    path = root / name
    if not name.endswith("/"):
        # Such as a link called node_modules.
        return is_generated(path.name) or (path.is_symlink() and is_generated(f"{path.name}/"))
    if path.name in _ORDINARY_WORDS and not any(
        map(_BUILD_FILE.fullmatch, os.listdir(path.parent))
    ):
        return False
    return is_generated_folder(path.parent, f"{path.name}/") and not is_repository(path)


def _documents_in(output: Path, known: set[str]) -> list[str]:
    """A report or data set near the top of a build folder is rarely the build's."""
    if output.name not in _ORDINARY_WORDS or output.is_symlink():
        return []
    # Packages bring documents of their own, and a build copies the project's.
    below = () if output.name in ("vendor", "deps") else ("*/*", "*/*/*")
    inner = (path for pattern in below for path in output.glob(pattern) if path.name not in known)
    paths = [path for path in (*output.iterdir(), *inner) if _DOCUMENT.fullmatch(path.name)]
    if below and output.name != "coverage":
        paths += (
            it for it in output.iterdir() if _RESULT.fullmatch(it.name) and it.name not in known
        )
    return [str(path.relative_to(output)) for path in paths if path.is_file()]


def _is_same(own: Path, other: Path) -> bool:
    if own.is_symlink():
        is_twin = other.is_symlink() and own.readlink() == other.readlink()
        return is_twin or os.path.realpath(own) == os.path.realpath(other)
    filecmp.clear_cache()
    return other.is_file() and filecmp.cmp(own, other, shallow=False)
