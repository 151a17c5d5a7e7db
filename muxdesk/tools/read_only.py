"""Tells from its words alone that a command only reads. What it does not know, it refuses."""

import re
from collections.abc import Callable, Sequence

from muxdesk.base.records import record
from muxdesk.base.script import Command, parse_script


@record
class _Reader:
    # The options that make it write, run a program, or open files that no argument names.
    letters: str = ""
    names: str = ""
    # A further test of its arguments.
    accepts: Callable[[Sequence[str]], bool] | None = None
    # It goes down into the folders that it is given, or into the current one.
    descends: bool = False

    @property
    def takes_anything(self) -> bool:
        return not (self.letters or self.names or self.accepts)


_FIND_ACTS = re.compile(r"-(?:exec|execdir|ok|okdir|delete|fprint.*|fls|L|follow|files0-from)")
_SED_TEXT = r"(?:[^{0}\\\n\[]|\\.|\[\^?\]?(?:\[:\w+:\]|[^{0}\]\[\\\n])*\])*"
_SED_ADDRESS = rf"(?:[+~]?\d+(?:~\d+)?|\$|/{_SED_TEXT.format('/')}/I?)"
_SED_SUBSTITUTE = "|".join(
    rf"s{mark}{_SED_TEXT.format(mark)}{mark}(?:[^{mark}\\\n]|\\.)*{mark}[gpI\d]*"
    for mark in ("/", r"\|", "#")
)
# Only commands that print. `w`, `r` and `e` write, read and run what the script names.
_SED_STEP = (
    rf"(?:{_SED_ADDRESS}(?: *, *{_SED_ADDRESS})? *!? *)?"
    rf"(?:\{{|(?:[pdqnNl=]|{_SED_SUBSTITUTE})(?= *(?:[;}}\n]|$)))"
)
_SED_SCRIPT = re.compile(rf"(?>{_SED_STEP}|[ ;}}\n])+")
_SED_SWITCH = re.compile(r"-[nErsuz]+|--(?:quiet|silent|regexp-extended)")


def _operands(arguments: Sequence[str]) -> list[str]:
    return [word for word in arguments if word == "-" or not word.startswith("-")]


def _sed_prints(arguments: Sequence[str]) -> bool:
    words, scripts = iter(arguments), []
    operands: list[str] = []
    for word in words:
        if operands and word.startswith("-"):
            # BSD's sed stops reading options here, and has taken that operand for its script.
            return False
        if re.fullmatch(r"-[nErsuz]*e", word):
            scripts.append(next(words, ""))
        elif not word.startswith("-"):
            operands.append(word)
        elif not _SED_SWITCH.fullmatch(word):
            return False
    return all(map(_SED_SCRIPT.fullmatch, scripts or operands[:1] or [""]))


def _has_no_output_file(arguments: Sequence[str]) -> bool:
    # To BSD's uniq, even an option after the input names the output.
    return "--" not in arguments and _operands(arguments) in ([], list(arguments[-1:]))


def _lists(switches: str) -> Callable[[Sequence[str]], bool]:
    """For `git branch` and `git tag`, which create what they are given unless told to list."""
    filters = "--list|--contains|--no-contains|--merged|--no-merged|--points-at"
    known = re.compile(rf"{switches}|(?:{filters}|--sort|--format|--color|--no-color)(?:=.*)?")

    def accepts(arguments: Sequence[str]) -> bool:
        options = [word for word in arguments if word.startswith("-")]
        is_listing = any(re.fullmatch(f"-l|{filters}", word) for word in options)
        return all(map(known.fullmatch, options)) and (is_listing or not _operands(arguments))

    return accepts


def _does(*actions: str) -> Callable[[Sequence[str]], bool]:
    return lambda arguments: "".join(_operands(arguments)[:1]) in actions


def _each(names: str, reader: _Reader) -> dict[str, _Reader]:
    return dict.fromkeys(names.split(), reader)


_GIT_ACTS = "output ext-diff textconv filters show-signature open-files-in-pager help"
_READERS = {
    **_each("cat head tail nl tac cut tr rev paste fold comm cmp column od hexdump", _Reader()),
    **_each("cd pwd echo true false seq basename dirname realpath readlink stat", _Reader()),
    **_each("which type whoami id uname nproc df", _Reader()),
    **_each("md5sum sha1sum sha256sum sha512sum", _Reader("c", "check")),
    **_each("grep egrep fgrep", _Reader("RS", "dereference-recursive", descends=True)),
    **_each("fd fdfind", _Reader("xXlL", "exec-batch list-details follow", descends=True)),
    "ls": _Reader(),
    "wc": _Reader(names="files0-from"),
    "du": _Reader("L", "files0-from dereference"),
    "diff": _Reader("rl", "recursive paginate", descends=True),
    "file": _Reader("CfzZ", "compile files-from uncompress-noreport"),
    "find": _Reader(accepts=lambda words: not any(map(_FIND_ACTS.fullmatch, words))),
    "jq": _Reader("fL", "from-file", lambda w: not re.search(r'(import|include)\s*"', " ".join(w))),
    "rg": _Reader("zL", "pre hostname-bin search-zip follow", descends=True),
    "sed": _Reader(accepts=_sed_prints),
    "sort": _Reader("oT", "output compress-program temporary-directory files0-from"),
    "tree": _Reader("oRl"),
    "uniq": _Reader(accepts=_has_no_output_file),
}
_GIT_READERS = {
    **_each(
        "status log show blame shortlog show-ref merge-base diff-tree", _Reader(names=_GIT_ACTS)
    ),
    **_each("ls-files ls-tree rev-parse rev-list cat-file check-ignore", _Reader(names=_GIT_ACTS)),
    "describe": _Reader(names=f"{_GIT_ACTS} dirty broken"),
    "diff": _Reader(names=_GIT_ACTS, descends=True),
    "grep": _Reader("O", _GIT_ACTS, descends=True),
    "branch": _Reader(accepts=_lists("-[arv]+|-l|--(?:all|remotes|verbose|show-current)")),
    "tag": _Reader(accepts=_lists(r"-l|-n\d*")),
    "remote": _Reader(accepts=_does("", "get-url")),
    "reflog": _Reader(names=_GIT_ACTS, accepts=_does("", "show")),
    "stash": _Reader(names=_GIT_ACTS, accepts=lambda words: words[:1] in (("list",), ("show",))),
    "worktree": _Reader(accepts=_does("list")),
}
# With these options a search opens whatever the links in a folder lead to.
_FOLLOWING = {
    **_each("grep egrep fgrep", _Reader("RS", "dereference-recursive")),
    "rg": _Reader("L", "follow"),
    "diff": _Reader("r", "recursive"),
}
# Each is complete in itself, although it also starts a name that is refused.
_HARMLESS_NAMES = ("--text", "--filter")
_GIT_SWITCHES = ("--no-pager", "-P", "--no-optional-locks")
# Otherwise even `git status` rewrites the index, and runs what a repository's config names. A
# bare repository can arrive inside a clone, config and all.
READING_GIT = {
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_CONFIG_PARAMETERS": "'core.fsmonitor=false' 'safe.bareRepository=explicit'",
}


def script_only_reads(script: str) -> bool:
    """Whether it changes nothing, by the look of it. Which files it reads is not judged."""
    parsed = parse_script(script)
    return parsed is not None and parsed.plain and all(map(only_reads, parsed.commands))


def only_reads(command: Command) -> bool:
    reader, arguments = _reader_of(command.words)
    if reader is None or not command.literal:
        return False
    if reader.takes_anything:
        return True
    # A variable can hold any option. The names that a pattern matches are for the caller to see.
    if any(re.search(r"[$`{]|^-(?!-[\w-]+=)", word) for word in command.expanding_words):
        return False
    return not any(_is_refused(word, reader) for word in arguments) and (
        reader.accepts is None or reader.accepts(arguments)
    )


def descends(command: Command) -> bool:
    """Whether it may open every file below the folders that it is given."""
    reader, _ = _reader_of(command.words)
    return reader is None or reader.descends


def follows_links(command: Command) -> bool:
    reader = _FOLLOWING.get(command.program)
    return reader is not None and any(_is_refused(word, reader) for word in command.words[1:])


def _reader_of(words: Sequence[str]) -> tuple[_Reader | None, Sequence[str]]:
    if words[0] != "git":
        return _READERS.get(words[0]), words[1:]
    index = 1
    while index < len(words) and words[index] in (*_GIT_SWITCHES, "-C"):
        index += 2 if words[index] == "-C" else 1
    return _GIT_READERS.get("".join(words[index : index + 1])), words[index + 1 :]


def _is_refused(word: str, reader: _Reader) -> bool:
    if word.startswith("--"):
        # Programs take any start of a long option's name for the whole.
        start = word.partition("=")[0]
        is_named = start != "--" and start not in _HARMLESS_NAMES
        return is_named and any(f"--{name}".startswith(start) for name in reader.names.split())
    return word.startswith("-") and any(letter in word for letter in reader.letters)
