"""Reads MCP servers from JSON as other apps write it and as people paste it."""

import json
import os
import re
import shlex
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.labels import listed, short_line
from muxdesk.protocol.mcp import ParsedServers, is_url
from muxdesk.protocol.settings.tables import McpServerConfig

MAX_JSON_CHARS = 1_000_000
_STRING = r'"(?>(?:[^"\\\n]|\\.)*)"?'
_NOISE = re.compile(
    rf"({_STRING})|//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)|^[ \t]*(?:#|```)[^\n]*|[\ufeff\u200b\x1a]",
    re.M,
)
_TRAILING_COMMA = re.compile(rf"({_STRING})|,(?=\s*+(?:[\]}}]|\Z))")
_PAIR = re.compile(r"(?:export +)?(?P<name>[\w-]+)\s*[=:]\s*(['\"]?)(?P<value>.*)\2")
_CONTAINERS = ("mcpservers", "servers", "mcp", "contextservers")
_URL_KEYS = ("url", "serverurl", "httpurl")
_KNOWN = ("command", "args", "env", "environment", "cwd", "headers", *_URL_KEYS)
_DESCRIPTIVE = ("type", "transport", "transporttype", "name", "description", "source", "$schema")
_SIGN_IN = ("oauth", "auth")
_OAUTH = {
    **{
        key.replace("_", ""): key
        for key in ("issuer", "client_id", "client_secret", "redirect_uri", "client_metadata_url")
    },
    **dict.fromkeys(("scope", "scopes"), "scopes"),
}
_EXAMPLE = '{"mcpServers": {"git": {"command": "uvx", "args": ["mcp-server-git"]}}}'


def parse_servers(text: str) -> ParsedServers:
    """Raises MuxdeskError unless at least one server is usable."""
    servers: dict[str, McpServerConfig] = {}
    problems = []
    for given, entry in _entries(load_json(text)).items():
        try:
            config = _server(entry)
            name = server_name(given or default_name(config))
            if name in servers:
                raise MuxdeskError(f"Another server is called {name} too. Rename one.")
            servers[name] = checked(config)
        except MuxdeskError as error:
            problems.append(f"{given or 'The server'}: Left out. {error}")
            continue
        if unused := _unused_keys(entry, config):
            problems.append(f"{name}: muxdesk does without its {listed(unused, most=12)}.")
    if not servers:
        raise MuxdeskError("\n".join(problems) or f"There is no server in it. Expected {_EXAMPLE}")
    return ParsedServers(servers, tuple(problems))


def typed_server(target: str, pairs: str) -> McpServerConfig:
    """From a command line or a URL, and its variables or headers, one a line."""
    table = {}
    for number, line in enumerate(pairs.splitlines(), 1):
        if pair := _PAIR.fullmatch(line.strip()):
            table[pair["name"]] = pair["value"]
        elif line.strip():
            raise MuxdeskError(f"Line {number} must be NAME=value or Name: value.")
    keys = ("url", "headers") if is_url(target) else ("command", "env")
    return checked(_server(dict(zip(keys, (target, table), strict=True))))


def server_name(text: str) -> str:
    """A name that works in a settings key and in tool names."""
    name = re.sub(r"[^\w-]+", "-", text).strip("-").lower()[:64]
    if not name:
        raise MuxdeskError("Give the server a name made of letters, digits or dashes.")
    return name


def checked(config: McpServerConfig) -> McpServerConfig:
    if bool(config.command) == bool(config.url):
        raise MuxdeskError("A server needs either a command or a url.")
    if config.url and config.env_file:
        raise MuxdeskError("An env_file is only for a server with a command.")
    if config.url and not re.match(r"https?://[^\s/]|\$\{", config.url, re.IGNORECASE):
        raise MuxdeskError(f"The url {config.url!r} must start with http:// or https://.")
    for name, value in config.headers.items():
        # The message leaves the value out: it is usually a secret.
        if not re.fullmatch(r"[\w-]+", name, re.ASCII) or not re.fullmatch(r"[ -~]*", value):
            raise MuxdeskError(f"The header {name!r} holds a character that HTTP does not allow.")
    return config


def _split_command(line: str) -> list[str]:
    if os.path.isabs(line) and os.path.isfile(line):
        return [line]
    try:
        return shlex.split(line)
    except ValueError:
        raise MuxdeskError(f"A quote is not closed in {line!r}.") from None


def load_json(text: str) -> Any:
    """Also with comments, trailing commas, and what a web page does to it."""
    if len(text) > MAX_JSON_CHARS:
        raise MuxdeskError(f"It has more than {MAX_JSON_CHARS:,} characters. Use only its servers.")
    # No-break spaces come with text copied from a web page, also inside "Bearer TOKEN".
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " ")
    if '"' not in text or re.search(r"[{,]\s*[“„][^\"\n]*[”“]\s*:", text):
        # A word processor or a web page has curled the quotes.
        text = re.sub("[“”„]", '"', text)
    for pattern in (_NOISE, _TRAILING_COMMA):
        # Blanked and not cut, so that an error's line and column are those that the user sees.
        text = pattern.sub(lambda found: found[1] or re.sub(r".", " ", found[0]), text)
    if not text.strip():
        return {}
    try:
        # READMEs often show `"name": {...}` without the braces around it.
        source = f"{{{text}}}" if text.lstrip().startswith('"') else text
        return json.loads(source, object_pairs_hook=_without_duplicates)
    except json.JSONDecodeError as error:
        raise MuxdeskError(
            f"It is not valid JSON. {error.msg}: line {error.lineno}, column {error.colno}."
        ) from None
    except (RecursionError, ValueError):
        raise MuxdeskError("It is nested too deeply, or holds a number that is too long.") from None


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if found.setdefault(key, value) != value:
            raise MuxdeskError(f"{key!r} appears twice with different values. Remove one.")
    return found


def _fields(value: Mapping[str, Any]) -> dict[str, Any]:
    return {_plain(key): item for key, item in value.items()}


def _plain(key: str) -> str:
    return re.sub(r"[\s_.-]", "", key).lower()


def _is_server(value: object) -> bool:
    fields = _fields(value) if isinstance(value, dict) else {}
    return any(isinstance(fields.get(key), str | list) for key in ("command", *_URL_KEYS))


def _entries(value: Any) -> Mapping[str, Any]:
    """Each server's entry by name, from inside whatever wraps them."""
    if isinstance(value, list):
        named = [(str(_fields(each).get("name", "")), each) for each in value if _is_server(each)]
        return _without_duplicates(named)
    if not isinstance(value, dict):
        return {}
    if _is_server(value):
        return _entries([value])
    for key in _CONTAINERS:
        inner = _fields(value).get(key)
        if isinstance(inner, dict | list) and not _is_server(inner):
            if isinstance(inner, dict) and key != "mcp":
                return inner
            return _entries(inner)
    return value if any(map(_is_server, value.values())) else {}


def _server(entry: object) -> McpServerConfig:
    if not isinstance(entry, dict):
        raise MuxdeskError("It must be an object with a command or a url.")
    fields = {key: value for key, value in _fields(entry).items() if value is not None}
    if str(fields.get("type", fields.get("transport"))).strip().lower() in ("ws", "websocket"):
        raise MuxdeskError(
            "WebSocket is not supported. Most servers have a streamable HTTP address too, "
            "often ending in /mcp."
        )
    for key, off in (("disabled", ("true", "yes", "1")), ("enabled", ("false", "no", "0"))):
        if str(fields.get(key)).strip().lower() in off:
            raise MuxdeskError(f'It is switched off. To use it, remove its "{key}".')
    command, args = fields.get("command", ""), _words(fields.get("args", []), "args")
    # With arguments beside it, a space in the command is part of a path.
    words = [command.strip()] if isinstance(command, str) and args else _words(command, "command")
    return McpServerConfig(
        command=words[0] if words else "",
        args=(*words[1:], *args),
        env=_table(fields.get("env", fields.get("environment", {})), "env"),
        cwd=_text(fields.get("cwd", ""), "cwd").strip(),
        url=_text(next((fields[key] for key in _URL_KEYS if key in fields), ""), "url").strip(),
        headers=_table(fields.get("headers", {}), "headers"),
        oauth={} if words else _oauth(next((fields[key] for key in _SIGN_IN if key in fields), {})),
        env_file=_text(fields.get("envfile", ""), "envFile").strip() if words else "",
    )


def _oauth(value: object) -> dict[str, str]:
    fields = _fields(value) if isinstance(value, dict) else {}
    table = {
        ours: " ".join(
            _text(each, "oauth") for each in (item if isinstance(item, list) else [item])
        )
        for key, ours in _OAUTH.items()
        if (item := fields.get(key))
    }
    if port := fields.get("callbackport"):
        if (
            not re.fullmatch(r"[0-9]{1,5}", port := str(port).strip().removesuffix(".0"))
            or int(port) > 65535
        ):
            raise MuxdeskError("callbackPort must be a port's number.")
        # An app that was registered for Claude Code has this address.
        path = (
            "callback"
            if table.keys() & {"client_id", "client_metadata_url"}
            else "{issuer_hash}/callback"
        )
        table.setdefault("redirect_uri", f"http://localhost:{port}/{path}")
    return {key: text.strip() for key, text in table.items()}


def _unused_keys(entry: Mapping[str, Any], config: McpServerConfig) -> list[str]:
    """Those that say something. Their values are not named, since they may be secrets."""
    known = (*_KNOWN, *_DESCRIPTIVE, "disabled", "enabled", *["envfile"] * bool(config.env_file))
    unused = []
    for key, value in entry.items():
        if _plain(key) in _SIGN_IN and isinstance(value, dict) and config.url:
            taken = (*_OAUTH, "callbackport", "enabled")
            unused += [f"{key}.{each}" for each in value if _plain(each) not in taken]
        elif _plain(key) not in known and value not in (None, False, "", [], {}):
            unused.append(key)
    return [short_line(ascii(key)[1:-1], 40) for key in unused]


def _words(value: object, field: str) -> list[str]:
    if isinstance(value, list):
        return [_text(each, field) for each in value]
    return _split_command(_text(value, field).strip())


def _table(value: object, field: str) -> dict[str, str]:
    if not isinstance(value, dict):
        raise MuxdeskError(f'{field} must be an object such as {{"NAME": "value"}}.')
    present = {key: item for key, item in value.items() if item is not None}
    return {_text(key, field).strip(): _text(item, field).strip() for key, item in present.items()}


def _text(value: object, field: str) -> str:
    if not isinstance(value, str | int | float):
        raise MuxdeskError(f"{field} holds {json.dumps(value)[:40]} where text is expected.")
    text = value if isinstance(value, str) else json.dumps(value)
    if re.search("[\0\ud800-\udfff]", text):
        raise MuxdeskError(f"{field} holds a character that is not valid text.")
    return text


def default_name(config: McpServerConfig) -> str:
    if config.url:
        try:
            return urlsplit(config.url).hostname or ""
        except ValueError:
            return ""
    packages = [word for word in config.args if "mcp" in word.lower() and word[0] != "-"]
    return os.path.basename(packages[0] if packages else config.command).partition("@")[0]
