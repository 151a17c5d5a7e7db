"""Which ignored files are worth a copy. Names of folders end with a slash."""

import os
import re
from collections.abc import Callable
from pathlib import Path

MAX_FOLDER_FILES = 2000
_GENERATED_FOLDER = re.compile(
    r"node_modules|bower_components|vendor|Pods|deps|\.?venv|site-packages|.*\.egg-info|\.eggs"
    r"|_?build|\.build|dist|dist-newstyle|target|obj|cmake-build-.*|DerivedData|zig-out"
    r"|__pycache__|\.(?:.*[-_])?cache|coverage|htmlcov|\.nyc_output|\.hypothesis|\.tox|\.nox"
    r"|\.(?:next|nuxt|svelte-kit|angular|turbo|yarn|pnpm-store|gradle|terraform|dart_tool)"
    r"|\.(?:direnv|pixi|stack-work)"
)
_GENERATED_FILE = re.compile(
    r".*\.(?:py[co]|o|class|so|dylib|tsbuildinfo|sw[op])|\.DS_Store|\.coverage|\.eslintcache",
    re.DOTALL,
)
# Python's environments, and caches that follow the Cache Directory Tagging convention.
_MARKERS = ("pyvenv.cfg", "CACHEDIR.TAG")


def is_generated(name: str) -> bool:
    """Whether an ignored file or folder is a dependency, a cache or build output, by its name."""
    *folders, file = name.split("/")
    if file:
        return bool(_GENERATED_FILE.fullmatch(file))
    return any(map(_GENERATED_FOLDER.fullmatch, folders))


def is_log(name: str) -> bool:
    """An ignored one grows during every command, which is no change that anyone wants undone."""
    return name.endswith(".log")


def is_generated_folder(root: Path, name: str) -> bool:
    return is_generated(name) or any(os.path.lexists(f"{root}/{name}{each}") for each in _MARKERS)


def listing(
    root: Path, top: str, is_skipped: Callable[[str], bool] = lambda _: False
) -> dict[str, os.stat_result] | None:
    """A folder and all below it, less the insides of skipped folders. None if that is too much."""
    found, waiting = {top: os.lstat(f"{root}/{top}")}, [top]
    while waiting:
        folder = waiting.pop()
        with os.scandir(f"{root}/{folder}") as entries:
            for entry in entries:
                is_folder = entry.is_dir(follow_symlinks=False)
                name = f"{folder}{entry.name}{'/' * is_folder}"
                try:
                    found[name] = entry.stat(follow_symlinks=False)
                except FileNotFoundError:
                    continue
                if len(found) > MAX_FOLDER_FILES:
                    return None
                if is_folder and not is_skipped(name):
                    waiting.append(name)
    return found
