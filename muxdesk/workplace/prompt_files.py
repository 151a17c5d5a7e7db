"""The Markdown files in which people keep instructions, skills and commands."""

import os
import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.files import decode_text, looks_binary
from muxdesk.shell.guarded import CREDENTIALS, in_home, resolved
from muxdesk.workplace.disk import read_file

MAX_CHARS = 64_000
_FRONT_MATTER = re.compile(r"---+[ \t]*\n(.{0,16000}?)^(?:---+|\.\.\.)[ \t]*$\n?", re.S | re.M)
_FIELD = re.compile(r"^([\w-]+)[ \t]*:(.*(?:\n(?:[ \t]|- ).*)*)", re.M)
_QUOTED = re.compile(r"""\A(["'])(.*)\1\Z""", re.S)
_CODE = re.compile(r"^[ \t]*(```+|~~~+).*?(?:^[ \t]*\1|\Z)|(``?)[^\n]*?\2", re.S | re.M)
_MENTION = re.compile(r"(?<![^\s(*])@((?:\\ |[^\s\0]){1,500})")


class UnusableError(MuxdeskError):
    def __init__(self, reason: str) -> None:
        super().__init__(f"Not loaded: {reason}")


def read_prompt_file(path: Path, root: Path | None) -> str:
    """`root` is the repository that the file came with, or None for one of the user's own."""
    return prompt_text(read_prompt_data(path, root, credential_folders()))


def credential_folders() -> tuple[str, ...]:
    return tuple(f"{each}/" for each in resolved(in_home(CREDENTIALS)))


def read_prompt_data(path: Path, root: Path | None, credentials: tuple[str, ...]) -> bytes:
    target = Path(os.path.realpath(path))
    # A cloned repository could otherwise have any of the user's files sent to the provider.
    if root is not None and not target.is_relative_to(root):
        raise UnusableError("it leads to a file outside the repository.")
    if f"{target}/".startswith(credentials):
        raise UnusableError("it holds credentials.")
    try:
        data = read_file(target)
    except MuxdeskError as error:
        raise UnusableError(str(error)) from None
    if data is None:
        raise UnusableError("it leads to a file that does not exist.")
    return data


def prompt_text(data: bytes) -> str:
    text = decode_text(data).rstrip("\x1a\0")
    if looks_binary(text):
        raise UnusableError("it is not a text file.")
    return text.replace("\0", "").strip()


def within_limit(text: str, limit: int = MAX_CHARS) -> tuple[str, str | None]:
    """The text, and if it had to be cut, a sentence that says so. The model reads that too."""
    if len(text) <= limit:
        return text, None
    problem = f"Only the first {limit:,} of its {len(text):,} characters are loaded."
    return f"{text[:limit]}\n\n[{problem}]", problem


def mentioned_files(text: str, folder: Path) -> list[Path]:
    """What `@path` names, outside code. `@types/node` or `@alice` is a file only if it exists."""
    found = []
    for word in _MENTION.findall(_CODE.sub(" ", text)):
        name = word.replace("\\ ", " ").partition("#")[0].rstrip(".,;:!?)*\"'")
        path = Path(os.path.normpath(folder / os.path.expanduser(name)))
        if os.path.isfile(path) or name.endswith(".md"):
            found.append(path)
    return list(dict.fromkeys(found))


def split_front_matter(text: str) -> tuple[Mapping[str, str], str]:
    """The fields, each as text with a list's items a line each, and the Markdown after them."""
    found = _FRONT_MATTER.match(text)
    return (_fields(found[1]), text[found.end() :].strip()) if found else ({}, text)


@lru_cache(maxsize=2000)
def _fields(source: str) -> Mapping[str, str]:
    parsed = _as_yaml(source)
    if parsed is None:
        # Other tools accept an unquoted colon, or `argument-hint: [a] [b]`, so people write them.
        parsed = {}
        for field in _FIELD.finditer(source):
            parsed |= _as_yaml(field[0]) or {field[1]: _as_typed(field[2].strip())}
    fields = {}
    for key, value in parsed.items():
        items = value if isinstance(value, list) else [value]
        text = "\n".join(" ".join(item.split()) for item in items if isinstance(item, str))
        fields[key.lower().replace("_", "-")] = text
    return fields


def _as_yaml(source: str) -> dict[str, object] | None:
    import yaml

    try:
        # It builds nothing but text, lists and maps, so `name: no` stays a word.
        parsed = yaml.load(source, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        return None
    return parsed if isinstance(parsed, dict) else None


def _as_typed(value: str) -> list[str]:
    items = re.split(r"(?m)^\s*- ", value)[1:] if value.startswith("- ") else [value.lstrip(">|")]
    return [_QUOTED.sub(r"\2", item.strip()) for item in items]
