"""Whether a change reads like the work of certain programs. Everything here blocks.

A program writes what its own text holds or what it has read. A person types something new.
"""

import glob
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain, combinations, islice
from pathlib import PurePath

from muxdesk.workplace.checkpoints.programs import Program, small_text

_MOST_INPUTS, _MOST_INPUT_CHARS = 200, 2 << 20
_MOST_ALIKE, _LONGEST_WORD = 500, 40
# The surrogates are the letters of a legacy encoding.
_TOKEN = re.compile(r"[^\W_]+|[\udc80-\udcff]+|[-+*/<>=!&|%]")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_ESCAPE = re.compile(r"[\\%][a-zA-Z]|\\\d")
_WRITES = re.compile(
    r"write|dump|save|append|copy|touch|chmod|inplace|patch|apply|connect|symlink|\.to_[a-z]+\("
    r"|['\"][wax][bt+]*['\"]|['\"]r[bt]?\+|(?<![-=])> ?['\"$\w]|\b(?:sed|cp|tee)\b",
    re.IGNORECASE,
)
_REMOVES = re.compile(r"move|unlink|delete|rename|os\.replace|\b(?:rm|mv)|/dev/null", re.IGNORECASE)
_GETS_WORDS = re.compile(
    r"\b(?:import|from) (?!os\b|re\b|json|glob|pathlib|shutil|Path)|require\(['\"](?!fs|path)|\$\("
)
_WALKS = re.compile(r"walk|glob|(?:iter|list|scan|read)_?dir|ls-files|\bfind ", re.IGNORECASE)
_EXTENSION = re.compile(r"(?<=[*}'\"\\])\.\w+\b(?!\()|(?<=%[sd])\.\w+")
# A file's name in a call that only reads it.
_ONLY_READ = re.compile(
    r"""(?:open|read\w*|load\w*|require)\(\s*(['"])[^'"\n]*\1(?!\s*,\s*(?:mode=)?['"](?:[wax]|r.?\+))"""
    r"""|(['"])[^'"\n]*\2\)\.read"""
)
# What formatters, the fixes of linters and serialisers write of their own accord.
_KEYWORDS = (
    "true false null none nil is not in and or if else return pass const let var import from as "
    "type use mut self list dict set tuple collections abc typing f r - + * / < > = ! & | %"
)


class Authorship:
    """`gone` is the text of the files that were deleted meanwhile, which may have been read."""

    def __init__(self, programs: Sequence[Program], since: float, gone: Iterable[str]) -> None:
        self._programs = programs
        self._since = since
        self._gone = gone
        self._text = "\n".join(program.text for program in programs)

    def names(self, path: str) -> bool:
        """Whether they spell out the file, other than to read it."""
        return self._may_write and os.path.basename(path) in self._names

    def may_generate(self, path: str) -> bool:
        """Whether they name a new file, and have a library or a command to get any words from."""
        return self.names(path) and not self._may_remove and bool(_GETS_WORDS.search(self._text))

    def may_reach(self, path: str, *, to_remove: bool) -> bool:
        """By its name, its extension or its folder, or by a walk that asks for no extension."""
        if not (self._may_remove if to_remove else self._may_write):
            return False
        file = PurePath(path)
        folders = (file.parent, *islice(file.parents, 1, 4))
        inner = (
            f.name for f in folders if not PurePath(self._programs[0].folder).is_relative_to(f)
        )
        return (
            file.name in self._names
            or file.suffix in self._extensions
            or (not self._extensions and (self._walks or not self._names.isdisjoint(inner)))
        )

    def explains(self, old: str, new: str, *, is_named: bool, by_formatter: bool = False) -> bool:
        """Whether each new line is made of the programs' words and those of the lines that went.

        In a file that they name or make, a line may also be made of what they read, and numbers.
        """
        before, after = Counter(old.splitlines()), Counter(new.splitlines())
        removed = _tokens("\n".join(before - after))
        old_words = _spellings("\n".join(before - after))
        known = self._own | old_words
        known |= self._gone_words if is_named else set()
        known |= set(_KEYWORDS.split()) if by_formatter else set()
        added = [_tokens(line) for line in after - before]
        for tokens in added:
            if tokens <= known or (is_named and self._could_compute(tokens)):
                continue
            if not all(self._could_respell(each, old_words) for each in tokens - known):
                return False
            known |= tokens
        # In a file that nothing names, a mere deletion must show that they were after it.
        kept = set[str]().union(*added)
        shows = kept - removed or not removed - kept
        shows = shows or any(map(str.isalnum, (removed - kept) & self._own))
        return bool(is_named or by_formatter or shows)

    def _could_respell(self, word: str, old_words: set[str]) -> bool:
        """From an old word, by adding a word of their own or putting it in another's place."""
        if word.isdigit():
            return False
        parts = ["", *self._own_within(word)]
        alike = (old for old in old_words if old[0] == word[0] or old[-1] == word[-1])
        return _unrepeated(word) in parts or any(
            word in (old + new, new + old, old.replace(gone, new), old.replace(gone, new, 1))
            for old in islice(alike, _MOST_ALIKE)
            for gone in (old, *self._own_within(old))
            for new in parts
        )

    def _own_within(self, word: str) -> set[str]:
        ends = range(min(len(word), _LONGEST_WORD) + 1)
        return self._own & {word[start:end] for start, end in combinations(ends, 2)}

    def _could_compute(self, tokens: set[str]) -> bool:
        words = (each for each in tokens - self._own if each.isalpha())
        return all(each in self._read or _unrepeated(each) in self._own for each in words)

    @cached_property
    def _own(self) -> set[str]:
        return _spellings(f"{self._text} {_ESCAPE.sub(' ', self._text)}")

    @cached_property
    def _gone_words(self) -> set[str]:
        return _tokens("\n".join(self._gone))

    @cached_property
    def _read(self) -> set[str]:
        """The words of the files that they name. One that has changed since proves nothing."""
        actions = (action for program in self._programs for action in program.actions)
        patterns = {pattern for action in actions for pattern in action.operands + action.hints}
        words = (f"{self._programs[0].folder}/{each}" for each in self._quoted if each.isalnum())
        paths = chain(
            (path for pattern in sorted(patterns) for path in glob.iglob(pattern)),
            (f"{d}/{f}" for word in sorted(words) for d, _, files in os.walk(word) for f in files),
        )
        texts, room = [_KEYWORDS], _MOST_INPUT_CHARS
        for path in islice(paths, _MOST_INPUTS):
            with suppress(OSError):
                if room > 0 and os.stat(path).st_ctime < self._since:
                    texts += [os.path.basename(path), small_text(path)]
                    room -= len(texts[-1])
        return _spellings("\n".join(texts))

    @cached_property
    def _names(self) -> set[str]:
        return {*re.findall(r"[\w@+.-]+", _ONLY_READ.sub(" ", self._text)), *self._quoted}

    @cached_property
    def _quoted(self) -> set[str]:
        return set(re.findall(r"['\"/]([^'\"/\n]+)(?=['\"])", _ONLY_READ.sub(" ", self._text)))

    @cached_property
    def _extensions(self) -> set[str]:
        return set(_EXTENSION.findall(self._text))

    @cached_property
    def _may_write(self) -> bool:
        return self._may_remove or bool(_WRITES.search(self._text))

    @cached_property
    def _may_remove(self) -> bool:
        return bool(_REMOVES.search(self._text))

    @cached_property
    def _walks(self) -> bool:
        return bool(_WALKS.search(self._text))


def _tokens(text: str) -> set[str]:
    """Words and operators. A name counts as its parts, so that its style does not matter."""
    return set(_TOKEN.findall(_HUMP.sub(" ", text).casefold()))


def _spellings(text: str) -> set[str]:
    return _tokens(text) | set(_TOKEN.findall(text.casefold()))


def _unrepeated(word: str) -> str:
    """`ab` for `ababab`."""
    return word[: (word * 2).find(word, 1)] if word.isalpha() else word
