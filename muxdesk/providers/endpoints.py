"""A provider as it is configured: its preset, its settings and the environment, joined."""

import os
import re
from collections.abc import Mapping
from dataclasses import field, replace
from urllib.parse import urlsplit

from muxdesk.base.records import record
from muxdesk.conversation.models import ProviderConfig
from muxdesk.protocol.addresses import Address, parse_address
from muxdesk.protocol.presets import PRESETS, Preset
from muxdesk.protocol.providers import ProviderInfo
from muxdesk.providers.errors import ProviderError
from muxdesk.providers.headers import is_sendable

_CLOUDS = (".api.aws", ".amazonaws.com", ".azure.com")
_CUSTOM = Preset("", "chat", "")


@record
class Endpoint:
    info: ProviderInfo
    preset_name: str
    address: Address
    headers: Mapping[str, str] = field(repr=False)
    typed_models: tuple[str, ...]
    # Why it cannot be used as configured, or empty.
    problem: str
    # As the settings or the environment have it. Empty for the preset's.
    given_url: str = field(default="", repr=False)

    @property
    def preset(self) -> Preset:
        return PRESETS.get(self.preset_name, _CUSTOM)

    @property
    def is_vendors_own(self) -> bool:
        """False behind a gateway, or on a server of the user's."""
        return self.address.roots[0] == self.preset.base_url

    @property
    def is_a_cloud(self) -> bool:
        return (urlsplit(self.address.roots[0]).hostname or "").endswith(_CLOUDS)

    @property
    def environment_key(self) -> str:
        return _environment(self.info.key_env)


def resolve_endpoints(configs: Mapping[str, ProviderConfig]) -> dict[str, Endpoint]:
    named = {name.strip().lower(): config for name, config in configs.items()}
    return {name: _resolve(name, named.get(name)) for name in {**PRESETS, **named}}


def find_endpoint(endpoints: Mapping[str, Endpoint], name: str) -> Endpoint:
    if found := endpoints.get(name.strip().lower()):
        return found
    raise ProviderError(
        "setup",
        f"There is no provider {name!r}. Use one of {', '.join(endpoints)}, "
        "or add it in Settings, under Providers.",
    )


def _resolve(name: str, given: ProviderConfig | None) -> Endpoint:
    config = given or ProviderConfig()
    preset_name = re.sub(r"[\s.]", "", config.preset.lower()) or name
    preset = PRESETS.get(preset_name, _CUSTOM)
    # A gateway that borrows a preset must not borrow its key or URL from the environment.
    own = preset if preset_name == name else _CUSTOM
    key_env = config.api_key_env.strip().lstrip("$") or own.key_env
    protocol = config.protocol or preset.protocol
    chosen_url = config.base_url.strip() or _environment(own.base_url_env) or _listening_url(own)
    headers = {key.strip(): value.strip() for key, value in config.headers.items()}
    problem = _header_problem(name, headers)
    if not re.fullmatch(r"([A-Za-z_][A-Za-z0-9_]*)?", key_env):
        # It is probably the key itself, so it must not be quoted.
        key_env = ""
        problem = f"Set providers.{name}.api_key_env to a variable's name, not to the key."
    try:
        address = parse_address(chosen_url or preset.base_url, protocol)
    except ValueError:
        address = Address(roots=("",), loopback=False)
        source = f"providers.{name}.base_url"
        if chosen_url and not config.base_url.strip():
            source = own.base_url_env or own.host_env
        problem = f"Set {source} to the server's address, such as http://localhost:8080/v1."
    if preset.former_url and not chosen_url:
        former = parse_address(preset.former_url, protocol)
        address = replace(address, roots=(*address.roots, *former.roots))
    if config.preset and preset is _CUSTOM:
        problem = f"Set providers.{name}.preset to one of {', '.join(PRESETS)}, or remove it."
    hosted = bool(preset.key_env) and address.roots[0] == preset.base_url
    info = ProviderInfo(
        name=name,
        title=own.title or name,
        protocol=protocol,
        base_url=address.roots[0],
        key_env=key_env,
        # At any other address, the server says whether it wants a key.
        needs_key=hosted or bool(config.api_key_env.strip()),
        local=preset.local,
        configured=given is not None or bool(chosen_url or _environment(key_env)),
    )
    typed = tuple(model.strip() for model in config.models if model.strip())
    problem = problem and f"The provider {name} cannot be used. {problem}"
    return Endpoint(info, preset_name, address, headers, typed, problem, chosen_url)


def _listening_url(preset: Preset) -> str:
    """Where its own variables have a local server listen, if they are set."""
    host, port = _environment(preset.host_env).strip("\"'"), _environment(preset.port_env)
    if "://" in host or not (host or port):
        return host
    if named := re.fullmatch(r"(\[.*\]|[^:]*):(\d+)/?", host):
        host, port = named.groups()
    host = host.strip("[]/")
    # A server that listens on every address is reached on loopback.
    host = "127.0.0.1" if host in ("", "0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    return f"http://{host}:{port or urlsplit(preset.base_url).port}"


def _header_problem(name: str, headers: Mapping[str, str]) -> str:
    for key, value in headers.items():
        if not is_sendable(key, value):
            return f"Write the header {key!r} in providers.{name}.headers as one line of ASCII."
    return ""


def _environment(name: str) -> str:
    return os.environ.get(name, "").strip() if name else ""
