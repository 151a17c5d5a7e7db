"""The secret values that muxdesk knows: its keys, and what its settings and variables hold."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from contextvars import ContextVar
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from muxdesk.base.app_log import kept_secrets
from muxdesk.base.errors import MuxdeskError
from muxdesk.base.home import Home
from muxdesk.base.secrets.masker import Masker
from muxdesk.base.secrets.memory import MaskMemory
from muxdesk.base.user_environment import project_variables, variables
from muxdesk.protocol.settings.tables import AgentConfig, McpServerConfig
from muxdesk.storage.settings import Settings

if TYPE_CHECKING:
    from muxdesk.storage.store import Store

PLACEHOLDER = re.compile(
    r"(?:\$\{(?:env:)?|\{env:)(?P<name>(?:input:)?[\w-]+)(?::-(?P<default>[^}]*))?\}"
)
# Of any variable. `GPG_KEY` and `CACHE_KEY` hold no secrets, so a bare `KEY` is not enough.
_SECRET_VARIABLE = re.compile(
    r"(?:(?:API|ADMIN|ACCESS|SECRET|PRIVATE|MASTER)_?KEY(?:_BASE)?|TOKEN|SECRET|PASSWORD|PASSWD"
    r"|PASSPHRASE|_PASS|_PWD|_PAT)$",
    re.IGNORECASE,
)
# Of what is given to a server: a variable, a header or an option.
_SECRET_SLOT = re.compile(
    r"(?:key|token|secret|pass(?:word|wd)?|auth(?:orization)?|credentials?|cookie|[_-]pat)$",
    re.IGNORECASE,
)
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[A-Za-z0-9+=_]{20,}")
# Unlike a fingerprint or a hash, it has both cases.
_MIXED_CASE = re.compile(r"(?=.*[a-z])(?=.*[A-Z])(?=.*\d)[\w+/=-]{20,}")
_URL_PASSWORD = re.compile(r"://[^\s/:@]*:([^\s/@]+)@")
# Masking a path, a number, a word such as `postgres` or a local server's stand-in key would
# garble ordinary text.
_ORDINARY = re.compile(r".{0,7}|[a-z]{0,11}|\d{0,11}|(?:~|\.{0,2})/.*|not-needed|lm-studio")
# Command-line tools read these too, so they are not only a server's.
_USED_BY_COMMANDS = re.compile(
    r"(?:GH|GITHUB|GITLAB|NPM|HF|VAULT)_TOKEN|AWS_\w+|DATABASE_URL|PGPASSWORD"
)


# What servers' env files have held. Logs may still hold old values.
_from_env_files: frozenset[tuple[str, str]] = frozenset()
_memories: dict[Path, MaskMemory] = {}
# Of the chat whose turn the running task does. Threads and tasks that it starts inherit it.
current_memory: ContextVar[MaskMemory | None] = ContextVar("current_memory", default=None)


def masker_for(settings: Settings, memory: MaskMemory | None = None) -> Masker:
    memory = current_memory.get() if memory is None else memory
    return Masker(known_secrets(settings), enabled=settings.tools.mask_secrets, memory=memory)


def memory_of(store: "Store", home: Home, session_id: str) -> MaskMemory:
    """A chat shares it with its sub-agents, so that a mask means one value to all of them."""
    with suppress(MuxdeskError):
        session_id = store.chat_id(session_id)
    return memory_of_chat(home, session_id)


def memory_of_chat(home: Home, chat_id: str) -> MaskMemory:
    path = home.mask_memory(chat_id)
    if (memory := _memories.get(path)) is None:
        memory = _memories.setdefault(path, MaskMemory(path))
    memory.refresh()
    return memory


def known_secrets(settings: Settings) -> dict[str, str]:
    """Each value, with the name that its mask shows."""
    known: dict[str, str] = {}
    for name, value in _candidates(settings, variables()):
        for line in _secret_lines(value):
            known.setdefault(line, name)
    return known


def remember_given_to_server(values: Mapping[str, str]) -> None:
    global _from_env_files
    _from_env_files = _from_env_files.union(values.items())


def mcp_only_variables(settings: Settings) -> set[str]:
    """The variables through which MCP servers get secrets, and which commands do without."""
    # Every command asks, and reading the environment is most of the cost.
    names = _mcp_variables(settings, variables() if settings.mcp else {})
    return {name for name in names if not _USED_BY_COMMANDS.fullmatch(name)}


def may_be_secret(slot: str, value: str, masker: Masker) -> bool:
    """Wider than what is masked: a wrong yes only keeps a setting on this computer."""
    written = PLACEHOLDER.sub(lambda found: found["default"] or "", value)
    is_filled = re.sub(r"(?i)^(?:bearer|basic|token)\b", "", written).strip()
    words = re.findall(r"[\w+=-]{20,}", written)
    return bool(
        (is_filled and _SECRET_SLOT.search(slot))
        or _URL_PASSWORD.search(written)
        or any(_RANDOM.fullmatch(word.replace("-", "")) for word in words)
        or masker.find(written)
    )


def _candidates(settings: Settings, values: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    own = [each.api_key_env.strip().lstrip("$") for each in settings.providers.values()]
    named = (name for name, value in values.items() if _is_secret_variable(name, value))
    for_servers = sorted(_mcp_variables(settings, values))
    for name in (*own, *for_servers, *sorted(named)):
        yield name, values.get(name, "")
    yield from _project_secrets(project_variables(), frozenset((*own, *for_servers)))
    yield from (("api-key", key) for key in kept_secrets())
    slots = [slot for each in settings.providers.values() for slot in each.headers.items()]
    slots += (slot for each in settings.mcp.values() for slot in slots_of(each))
    slots += (slot for each in settings.agents.values() for slot in each.env.items())
    slots.append(("", settings.search.searxng_url))
    for name, value in sorted(_from_env_files):
        if _holds_a_secret(value, name) or _is_secret_variable(name, value):
            yield name, value
    for slot, value in slots:
        is_secret = _SECRET_SLOT.search(slot) or _URL_PASSWORD.search(value)
        if is_secret and not PLACEHOLDER.search(value):
            yield slot.lstrip("-") or "password", value


@lru_cache(maxsize=4)
def _project_secrets(
    pairs: frozenset[tuple[str, str]], secret_names: frozenset[str]
) -> list[tuple[str, str]]:
    return sorted(
        (name, value)
        for name, value in pairs
        if name in secret_names or _is_secret_variable(name, value) or _URL_PASSWORD.search(value)
    )


@lru_cache(maxsize=1024)
def _is_secret_variable(name: str, value: str) -> bool:
    is_key = name.endswith("_KEY") and not re.search("PUB|CACHE", name)
    return bool(_SECRET_VARIABLE.search(name) or (is_key and _MIXED_CASE.fullmatch(value)))


def _mcp_variables(settings: Settings, values: Mapping[str, str]) -> Iterator[str]:
    """Those that hold a secret, unlike `${HOME}` or `${REGION}`."""
    for server in settings.mcp.values():
        for slot, text in slots_of(server):
            for name in (found["name"] for found in PLACEHOLDER.finditer(text)):
                if _holds_a_secret(values.get(name, ""), name, slot):
                    yield name


def _holds_a_secret(value: str, *names: str) -> bool:
    is_named = any(map(_SECRET_SLOT.search, names)) and not value.startswith(("/", "~/"))
    return bool(is_named or _RANDOM.fullmatch(value) or _URL_PASSWORD.search(value))


def slots_of(server: McpServerConfig | AgentConfig) -> Iterator[tuple[str, str]]:
    """Each value that the server is given, with the name that it is given under."""
    yield from server.env.items()
    address = query = ""
    if isinstance(server, McpServerConfig):
        yield from server.headers.items()
        yield from server.oauth.items()
        address, _, query = server.url.partition("?")
    previous = ""
    for word in (*server.args, address, *query.split("&")):
        pair = re.fullmatch(r"([\w-]+)(?:=|: +)(.*)", word)
        yield (pair[1], pair[2]) if pair else (previous if previous[:1] == "-" else "", word)
        previous = "" if pair else word


def _secret_lines(value: str) -> Iterator[str]:
    """Line by line, since a mask must not take a line feed away."""
    if "://" in value and (password := _URL_PASSWORD.search(value)):
        value = password[1]
    for line in value.splitlines():
        line = re.sub(r"(?i)^(?:bearer|basic|token) +", "", line.strip().strip("\"'"))
        if not (_ORDINARY.fullmatch(line) or line.startswith("-----")):
            yield line
