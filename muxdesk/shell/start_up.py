"""Asks the user's shell what it defines when it starts, and what its hooks add in a folder."""

import asyncio
import logging
import os
import pwd
import re
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import field
from pathlib import Path
from typing import NamedTuple, TypeVar

from muxdesk.base.records import record
from muxdesk.base.user_environment import remember_exported
from muxdesk.shell.guarded import START_UP_FILES, in_home
from muxdesk.shell.keeper.launch import guarded
from muxdesk.shell.watched_files import Names, Stamps, names_in, stamps

T = TypeVar("T")

TIMEOUT_SECS = 20.0
# A hook may build a development shell.
FOLDER_TIMEOUT_SECS = 120.0
# Start-up files may print anything. Only an external program reads the same in every shell.
_MARK = "__muxdesk_start_up__"
_PRINT_MARK = f"/usr/bin/printf %s%s {_MARK[:9]} {_MARK[9:]}"
_PRINT_VARIABLES = f"{_PRINT_MARK}; /usr/bin/env -0; {_PRINT_MARK}"
_LAST_STEP = """/usr/bin/env bash -c 'eval "$MUXDESK_LAST_STEP"'"""
_PROFILES = (".bash_profile", ".bash_login", ".profile")
_SHELL_FILES = (
    *(name for name in START_UP_FILES if name.startswith((".profile", ".bash", ".z"))),
    *(".config/fish/config.fish", ".config/fish/conf.d"),
)
# They describe that one shell, not the user's set-up. The hooks' own notes hold all their values,
# packed, which no mask would recognise.
_ITS_OWN = re.compile(
    r"PWD|OLDPWD|SHLVL|SHELLOPTS|BASHOPTS|R?PS1|R?PROMPT|PROMPT_COMMAND|_|HISTFILE|COLUMNS|LINES"
    r"|DIRENV_(?:DIFF|WATCHES)|__MISE_\w+|__?fish_\w+|_ZO_PWD"
)


class _Dialect(NamedTuple):
    # Prints nothing if the shell has no hooks.
    list_hooks: str
    print_functions: str
    # What the shell does before it shows a prompt. `cd` runs the other hooks.
    prompt: str


_DIALECTS = {
    "bash": _Dialect(
        'set +eu; echo "${PROMPT_COMMAND[*]}"; builtin alias cd; builtin declare -f cd',
        # Fedora's handler offers to install a missing program, and waits for the answer. A `cd`
        # such as zoxide's would take a script to another project when a folder is missing.
        "unset -f command_not_found_handle cd; "
        # Any of them may need extended patterns to be parsed. Then the user's own choice holds.
        "echo shopt -s extglob; builtin declare -f; shopt -p extglob",
        # The `cd` of an old zoxide calls itself without end.
        "set +eu; unset HISTFILE; FUNCNEST=50; "
        'for __hook in "${PROMPT_COMMAND[@]}"; do eval "$__hook"; done',
    ),
    "zsh": _Dialect(
        "set +eu; echo $precmd_functions $chpwd_functions $functions[precmd] $functions[chpwd] "
        "$functions[cd] $aliases[cd]",
        "builtin functions",
        "set +eu; unset HISTFILE; for __hook in precmd $precmd_functions; do "
        "if (( $+functions[$__hook] )); then $__hook; fi; done",
    ),
    "fish": _Dialect(
        "functions --handlers",
        "for each in $__fish_config_dir/{config.fish,conf.d/*,functions/*}; /bin/cat $each; end",
        "emit fish_prompt",
    ),
}


@record
class StartUp:
    variables: Mapping[str, str] = field(repr=False)
    # As bash source. Commands run in bash, so another shell's functions are of no use.
    functions: str = field(default="", repr=False)
    function_names: frozenset[str] = frozenset()
    has_hooks: bool = False
    # The files that its hooks may look for.
    file_names: Names = field(default_factory=lambda: names_in(""), repr=False)
    # Why nothing is known, for the user.
    problem: str = ""


@record
class Visit:
    """A shell's variables before and after it went to a folder, and what its hooks said there."""

    before: Mapping[str, str] = field(repr=False)
    after: Mapping[str, str] = field(repr=False)
    said: tuple[str, ...] = field(repr=False)


_answers: dict[str, Future[StartUp]] = {}
_files_when_asked: Stamps = {}
_asking = threading.Lock()


async def read_start_up(inherited: Callable[[], Mapping[str, str]]) -> StartUp:
    known = asked_start_up(inherited)
    return known.result() if known.done() else await asyncio.wrap_future(known)


def known_start_up() -> StartUp:
    """Empty until the shell has answered."""
    known = _answers.get(login_shell())
    return known.result() if known and known.done() else StartUp({})


def asked_start_up(inherited: Callable[[], Mapping[str, str]]) -> Future[StartUp]:
    """Asked once, however many callers wait for the answer or stop waiting."""
    global _files_when_asked
    shell = login_shell()
    with _asking:
        if shell not in _answers:
            _files_when_asked, environment = stamps(in_home(_SHELL_FILES)), inherited()
            _answers[shell] = in_background(lambda: _ask(shell, environment))
        return _answers[shell]


def forget_if_changed() -> None:
    """After the user has edited a start-up file, the shell is asked again."""
    known = _answers.get(login_shell())
    if known and known.done() and stamps(in_home(_SHELL_FILES)) != _files_when_asked:
        with _asking:
            _answers.clear()


def in_background(work: Callable[[], T]) -> Future[T]:
    """In a thread that does not keep the app from quitting."""
    answer = Future[T]()
    # A running future cannot be cancelled by one of its waiters.
    answer.set_running_or_notify_cancel()

    def run() -> None:
        try:
            answer.set_result(work())
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=run, name="login-shell", daemon=True).start()
    return answer


def visit(
    folder: Path,
    environment: Mapping[str, str],
    *,
    with_hooks: bool,
    last_step: str,
    wrapper: Sequence[str],
) -> Visit | None:
    """Has the shell go there and get ready to prompt. None if it did not get through. It blocks.

    `last_step` is bash source to run after that, and `wrapper` goes before the shell's command.
    """
    shell, go = login_shell(), 'cd "$MUXDESK_FOLDER"'
    plain = f"{_PRINT_VARIABLES}; {_PRINT_MARK}; {go} && {_LAST_STEP}"
    command = ["/bin/sh", "-c", plain]
    if with_hooks:
        prompt = _DIALECTS[Path(shell).name].prompt
        # The user's own `cd` may be the hook, and one like zoxide's may miss the folder.
        steps = (prompt, _PRINT_MARK, go, f"builtin {go}", prompt)
        hooks = "; ".join(f"eval '{step}' </dev/null" for step in steps)
        command = _command(shell, f"{_PRINT_VARIABLES}; {hooks}; {_LAST_STEP}")
    own = {
        "MUXDESK_FOLDER": str(folder),
        "MUXDESK_LAST_STEP": f"{{ {last_step or ':'}\n}} </dev/null; {_PRINT_VARIABLES}",
        # The user has not been there.
        "_ZO_EXCLUDE_DIRS": str(folder),
        "_ZO_DOCTOR": "0",
    }
    command = [*wrapper, "/bin/sh", "-c", 'cd / && exec "$@" 2>&1', "sh", *command]
    printed = _printed_by(command, {**environment, **own}, plain, FOLDER_TIMEOUT_SECS)
    if len(printed) < 5:
        return None
    before, said_anywhere, said, after = printed[:4]
    usual = set(said_anywhere.splitlines())
    lines = dict.fromkeys(line for line in said.splitlines() if line not in usual)
    return Visit(_variables(before), _variables(after), tuple(lines))


def is_shells_own(name: str) -> bool:
    return _ITS_OWN.fullmatch(name) is not None


def login_shell() -> str:
    try:
        return os.environ.get("SHELL") or pwd.getpwuid(os.getuid()).pw_shell or "/bin/sh"
    except KeyError:
        return "/bin/sh"


def _ask(shell: str, environment: Mapping[str, str]) -> StartUp:
    script = _PRINT_VARIABLES
    if dialect := _DIALECTS.get(Path(shell).name):
        script = "; ".join(
            (script, dialect.list_hooks, _PRINT_MARK, dialect.print_functions, _PRINT_MARK)
        )
    printed = _printed_by(_command(shell, script), environment, _PRINT_VARIABLES, TIMEOUT_SECS)
    if len(printed) < 2:
        problem = (
            f"{shell} did not get through its start-up files in {TIMEOUT_SECS:g} s, so commands "
            "lack the variables and functions that those define."
        )
        logging.getLogger(__name__).warning(problem)
        return StartUp({}, problem=problem)
    variables = {
        name: value
        for name, value in _variables(printed[0]).items()
        if not is_shells_own(name) and (name == "PATH" or name not in environment)
    }
    remember_exported(variables)
    hooks, definitions = printed[1:3] if len(printed) > 3 else ("", "")
    functions = definitions if Path(shell).name == "bash" else ""
    return StartUp(
        variables,
        functions,
        frozenset(re.findall(r"(?m)^(\S+) \(\) *$", functions)),
        has_hooks=bool(hooks.strip()),
        file_names=names_in(f"{hooks}\n{definitions}" if hooks.strip() else ""),
    )


def _variables(printed: str) -> dict[str, str]:
    entries = (entry.partition("=") for entry in printed.split("\0"))
    # A program that was left running may have printed a line before the first.
    return {name.rpartition("\n")[2]: value for name, is_set, value in entries if is_set}


def _command(shell: str, script: str) -> list[str]:
    # Interactive too, since nvm and its like load in .bashrc. csh takes no other flag beside -l.
    if shell.endswith("csh"):
        return [shell, "-i", "-c", script]
    if Path(shell).name == "bash" and not _profile_reads_bashrc():
        script = f". ~/.bashrc; {script}"
    return [shell, "-l", "-i", "-c", script]


def _profile_reads_bashrc() -> bool:
    """A terminal reads .bashrc, but a login shell only if the first of its profiles says so."""
    for name in _PROFILES:
        with suppress(OSError):
            lines = (Path.home() / name).read_bytes().splitlines()
            return any(b"bashrc" in line.partition(b"#")[0] for line in lines)
    return False


def _printed_by(
    command: list[str], environment: Mapping[str, str], typed: str, seconds: float
) -> list[str]:
    """What follows each mark."""
    try:
        process = subprocess.Popen(
            guarded(command),
            cwd="/",
            # Start-up files often answer a login over SSH with `exec tmux`.
            env={name: each for name, each in environment.items() if name != "SSH_CONNECTION"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
    except OSError:
        return []
    with process:
        try:
            # A start-up file may end in `exec zsh`, and that shell reads its commands from here.
            output = process.communicate(f"{typed}\n".encode(), seconds)[0]
        except subprocess.TimeoutExpired as expired:
            process.terminate()
            output = expired.output or b""
    return os.fsdecode(output).split(_MARK)[1:]
