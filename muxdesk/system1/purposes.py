"""What the commands of a script are for, as far as their words tell."""

import re
from typing import Literal

from muxdesk.base.script import Command, Pipeline, parse_script

# read: prints the very thing that was asked for. check: reports findings. run: does work and
# talks about it. run_end: a counted stretch of a run, as in `make | tail -50`. read_end: the
# counted end of anything else, which is how logs are read.
Purpose = Literal["read", "read_end", "check", "run", "run_end", "unknown"]


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_QUIET = _names("""
    cd pushd popd export set unset source . true false : echo printf pwd test [ read sleep wait
    which exit trap date kill mkdir touch ln chmod chown cp mv rm
""")
_PRINTERS = _names("cat bat batcat nl tac less more zcat sed awk sort uniq cut tr column jq yq")
# They pass on a file's own bytes, in whole lines.
_LINE_COPIERS = _names("cat nl tac head tail sed awk sort uniq less more zcat")
_SEARCHERS = _names("grep egrep fgrep zgrep rg ag ack")
_LISTERS = _names("""
    ls tree find fd fdfind eza du df stat file wc diff comm xxd od hexdump strings nm objdump man
    printenv env ps lsof sqlite3 psql mysql duckdb curl gh glab
""")
_READERS = _PRINTERS | _SEARCHERS | _LISTERS | {"head", "tail"}
_RESHAPERS = _PRINTERS | _names("fold expand tee rev paste strings base64")
_LINTERS = _names("""
    ruff flake8 pylint mypy pyright bandit eslint biome oxlint stylelint tsc golangci-lint
    staticcheck shellcheck hadolint rubocop phpstan phpcs clang-tidy cppcheck semgrep
""")
COMPILERS = _names("cc gcc g++ c++ clang clang++ javac rustc kotlinc swiftc")
_RUNNERS = _names("""
    pytest unittest tox nox jest vitest mocha rspec phpunit ctest ninja mvn gradle gradlew webpack
    rsync wget journalctl dmesg strace valgrind ansible-playbook
""")
# They run the program that follows, also after `run`, `exec` or `-m`.
_LAUNCHER = re.compile(r"(?:python[\d.]*|npx|bunx|uvx?|poetry|pipx|pnpm|yarn|bundle|bash|sh)$")
_RUN_WORD = re.compile(
    r"(?:^|[_:-])(?:(?:re)?build|(?:run)?tests?|(?:un)?install|compile|deploy|ci)(?:$|[_:.-])"
)
_CHECK_WORD = re.compile(r"(?:^|[_:-])(?:lint|type-?check|clippy|vet)(?:$|[_:.-])")
_ASKING = re.compile(
    r"-?help$|-list$|--(?:help|version|list|dry-?run|json|collect-only|co|fixtures|diff|print|explain)\b"
)
_GIT_RUNS = _names("clone fetch pull push merge rebase cherry-pick am submodule gc bisect")
_GIT_QUIET = _names("add rm mv commit checkout switch restore reset init")
_GIT_VALUED = _names("-C -c --git-dir --work-tree")
_LOG_FILE = re.compile(r"[._-]log(?:\.txt|\.\d+|\.gz|[.-][\d-]{8,})*$|^/var/log/", re.IGNORECASE)
_MAYBE_LOG_FILE = re.compile(
    r"[._-](?:out|err|trace|output)(?:\.txt)?$|^/dev/"
    r"|(?:^|/)(?:logs?(?:/[^/.]*(?:\.txt|\.jsonl?)?|\.txt)?|(?:std)?(?:out|err|output)(?:\.txt)?)$"
)
_LINE_ADDRESS = re.compile(r"\d+(?:,[+~]?(?:\d+|\$))?\s*[pq]|/,/.*p")
# Parsing costs an import, which plain words can do without.
_PLAIN_WORDS = re.compile(r"(?!\w+=)[\w ./:=@,+-]*")


def purposes(script: str) -> dict[Purpose, str]:
    """Each purpose, with the first program that has it. Commands that print little have none."""
    found: dict[Purpose, str] = {}
    for pipeline in _pipelines(script):
        commands = tuple(command.unwrapped() for command in pipeline)
        if not commands[-1].hides_output and (purpose := _of_pipeline(commands)):
            found.setdefault(purpose, _launched(commands[0]).program)
    if len(found) > 1 and found.get("check") in COMPILERS:
        # Beside other commands, compiling is a step on the way.
        found.setdefault("run", found.pop("check"))
    return found or {"unknown": ""}


def only_prints_files(script: str) -> bool:
    commands = [each.unwrapped() for pipeline in _pipelines(script) for each in pipeline]
    loud = [each for each in commands if each.program not in _QUIET]
    return bool(loud) and all(
        each.program in _LINE_COPIERS or each.words[:2] == ("git", "show") for each in loud
    )


def _pipelines(script: str) -> tuple[Pipeline, ...]:
    if _PLAIN_WORDS.fullmatch(script):
        return ((Command(tuple(script.split())),),)
    return parsed.pipelines if (parsed := parse_script(script)) else ()


def _of_pipeline(commands: Pipeline) -> Purpose | None:
    purpose = _of_command(commands[0])
    is_job = purpose == "run" and commands[0].program not in _READERS
    is_narrowed = any(
        (each.program in _SEARCHERS and not _inverts(each)) or each.program in ("jq", "awk", "head")
        for each in commands
    )
    for command in commands[1:]:
        if _takes_lines(command):
            if is_job and purpose != "read":
                purpose = "run_end"
            else:
                purpose = "read_end" if command.program == "tail" and not is_narrowed else "read"
        elif command.program in _SEARCHERS:
            purpose = purpose if _inverts(command) else "read"
        elif command.program in ("jq", "yq") or command.words[1:3] == ("-m", "json.tool"):
            purpose = "read"
        elif command.program == "xargs":
            purpose = "read" if _READERS.intersection(command.words) else "unknown"
        elif command.program not in _RESHAPERS:
            purpose = _of_command(command)
    return purpose


def _of_command(command: Command) -> Purpose | None:
    command = _launched(command)
    program, arguments = command.program, command.words[1:]
    if not program:
        return None
    if program in _QUIET:
        is_verbose = program in ("cp", "mv", "rm", "chmod", "chown") and _has_flag(command, "v")
        return "run" if is_verbose else None
    if program == "tar" and re.fullmatch(r"-?[a-su-zA-Z]*v[a-su-zA-Z]*", "".join(arguments[:1])):
        return "run"
    if program == "git":
        return _of_git(list(arguments))
    if command.edits_in_place:
        return None
    if program in _READERS:
        return _of_reader(command)
    if any(map(_ASKING.match, arguments)) or (program == "make" and _has_flag(command, "n")):
        return "read"
    if program in _LINTERS | COMPILERS:
        return "check"
    # The program and its subcommands, such as `npm run build`. A path names no action.
    actions = [program, *[word for word in arguments if re.fullmatch(r"\w[\w:-]*", word)][:2]]
    if any(map(_CHECK_WORD.search, actions)) or actions[:2] == ["cargo", "check"]:
        return "check"
    builds = actions in (["make"], ["make", "all"]) or "--build" in arguments
    shows_logs = "logs" in actions[1:]
    if builds or shows_logs or program in _RUNNERS or any(map(_RUN_WORD.search, actions)):
        return "run"
    return "unknown"


def _launched(command: Command) -> Command:
    """`pytest` for `uv run python -m pytest`."""
    while _LAUNCHER.match(command.program):
        words = command.words[1:]
        words = words[1:] if words[:1] in (("run",), ("exec",), ("-m",)) else words
        if not words or words[0].startswith("-"):
            break
        command = Command(words, redirects=command.redirects)
    return command


def _of_reader(command: Command) -> Purpose:
    program, words = command.program, set(command.words)
    if program == "find" and words & {"-exec", "-execdir"}:
        return "read" if _READERS.intersection(command.words[1:]) else "unknown"
    if program in ("gh", "glab") and words & {"--log", "--log-failed", "watch", "trace"}:
        return "run"
    if program in ("psql", "mysql") and _has_flag(command, "f"):
        return "unknown"
    if program == "tail":
        return "read_end" if _takes_lines(command) else "run"
    prints_all = program in _PRINTERS or (program in _SEARCHERS and _inverts(command))
    if prints_all and not _takes_lines(command) and program not in ("jq", "yq", "awk"):
        inputs = [text.lstrip("< ") for text in command.redirects if text.startswith("<")]
        files = [*command.words[1:], *inputs]
        if any(map(_LOG_FILE.search, files)):
            return "run"
        if any(map(_MAYBE_LOG_FILE.search, files)):
            return "unknown"
    return "read"


def _of_git(words: list[str]) -> Purpose | None:
    while words and words[0].startswith("-"):
        del words[: 2 if words[0] in _GIT_VALUED else 1]
    action, *arguments = words or [""]
    if action in _GIT_QUIET or (action == "stash" and not {"show", "list"} & set(arguments)):
        return None
    # In the middle of a merge, a long status buries the unmerged paths. Its content tells.
    if action == "status" and not arguments:
        return "unknown"
    return "run" if action in _GIT_RUNS and arguments[:1] != ["status"] else "read"


def _takes_lines(command: Command) -> bool:
    """Whether it prints a counted stretch of its input."""
    arguments = command.words[1:]
    if command.program == "tail":
        return not any(re.match(r"-\w*[fF]|--follow", word) for word in arguments)
    if command.program == "sed":
        return any(_LINE_ADDRESS.search(word) for word in arguments)
    if command.program == "awk":
        return any(re.search(r"NR\s*(?:<|==)", word) for word in arguments)
    return command.program == "head"


def _inverts(command: Command) -> bool:
    """`grep -v` drops some noise and leaves the rest of the log."""
    return _has_flag(command, "v") or "--invert-match" in command.words


def _has_flag(command: Command, letter: str) -> bool:
    return any(re.fullmatch(rf"-[a-zA-Z]*{letter}[a-zA-Z]*", word) for word in command.words[1:])
