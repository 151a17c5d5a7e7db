"""On the user's computer: the hosts, and what goes to one. No host can make these calls."""

import asyncio
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

from muxdesk.base.secrets.masker import Masker
from muxdesk.base.user_environment import variable
from muxdesk.conversation.models import ProviderConfig
from muxdesk.protocol.addresses import Address, is_loopback, parse_search_address
from muxdesk.protocol.hosts import STAYS_WITH_ITS_MACHINE, Route, Visit
from muxdesk.protocol.providers import FROM_KEYRING, HEADER_REFERENCE
from muxdesk.protocol.settings.schema import show_key
from muxdesk.protocol.settings.tables import (
    AgentConfig,
    HostConfig,
    McpServerConfig,
    SearchSettings,
)
from muxdesk.providers.endpoints import Endpoint, resolve_endpoints
from muxdesk.providers.headers import filled_headers, keyring_name
from muxdesk.remote.ssh_config import configured_hosts
from muxdesk.service.api import session_options
from muxdesk.service.api.config import Config
from muxdesk.service.core import Core
from muxdesk.storage.known_secrets import known_secrets, may_be_secret, slots_of
from muxdesk.storage.settings import Settings
from muxdesk.storage.settings.strays import withheld_vendors
from muxdesk.tools.provider_keys import environment_without_secrets

Program = TypeVar("Program", McpServerConfig, AgentConfig)
_PATH = re.compile(r"(?:^|[=:,\s])(?:~|\.{0,2})/(?!/)|file://")


class Hosts:
    def __init__(self, core: Core, config: Config) -> None:
        self._core, self._config = core, config

    async def names(self) -> list[str]:
        listed = await asyncio.to_thread(configured_hosts)
        return list(dict.fromkeys([*listed, *self._core.settings.hosts]))

    async def route(self, host: str) -> Route:
        """`ssh` gets no key, since the user's config may have it send its variables along."""
        self._core.check_settings()
        environment = await environment_without_secrets(self._core.settings)
        return Route(self._host(host).command, environment)

    async def visit(self, host: str) -> Visit:
        core, lends = self._core, self._host(host).lend_keys
        endpoints = await self._endpoints()
        settings, blank = core.settings, Settings()
        masker = Masker(known_secrets(settings))
        providers: dict[str, ProviderConfig] = {}
        withheld = withheld_vendors(settings)
        for name, endpoint in endpoints.items():
            if reason := _out_of_reach(endpoint, host, masker, bool(lends)):
                withheld.setdefault(name, reason)
            if endpoint.info.configured:
                config = settings.providers.get(name, ProviderConfig())
                providers[name] = _for_a_host(config, endpoint, masker, bool(lends))
        mcp, servers_left = _portable("mcp", settings.mcp, masker)
        agents, agents_left = _portable("agents", settings.agents, masker)
        search, search_left = _search_for_a_host(settings.search, masker, bool(lends))
        automatic = session_options.defaults(core).model
        brought = replace(
            settings,
            model=settings.model or automatic * (automatic.partition(":")[0] not in withheld),
            instructions=masker.mask(settings.instructions),
            providers=providers,
            mcp=mcp,
            agents=agents,
            search=search,
            **{name: getattr(blank, name) for name in STAYS_WITH_ITS_MACHINE},
        )
        keys = {} if lends is False else await self._lendable()
        refusal, left = core.settings_file.refusal, {**servers_left, **agents_left, **search_left}
        return Visit(host, brought, refusal, keys, lends is False, withheld, left, str(Path.home()))

    async def lending_question(self, host: str) -> str:
        """Empty once the user has decided."""
        if self._host(host).lend_keys is not None:
            return ""
        names = ", ".join(dict.fromkeys(each.partition("/")[0] for each in await self._lendable()))
        return (
            f"{host} has no key for this model. Lend it your keys ({names})? Each is sent only "
            "when it is needed there, and is kept in memory, never on its disk. Whoever controls "
            f"your account on {host} could read it."
        )

    async def set_lending(self, host: str, lends: bool) -> None:
        self._core.change_setting(show_key(("hosts", host, "lend_keys")), lends)

    async def lent_key(self, host: str, name: str) -> str | None:
        if not self._host(host).lend_keys or name not in await self._lendable():
            return None
        provider, _, header = name.partition("/")
        endpoint, stored = (await self._endpoints())[provider], self._core.keys.get
        if not header:
            return endpoint.environment_key or await asyncio.to_thread(stored, provider)
        wanted = {key: value for key, value in endpoint.headers.items() if key.lower() == header}
        filled = await asyncio.to_thread(filled_headers, provider, wanted, stored)
        return next(iter(filled.values()), None)

    def _host(self, host: str) -> HostConfig:
        return self._core.settings.hosts.get(host, HostConfig())

    async def _endpoints(self) -> dict[str, Endpoint]:
        await self._core.shell_variables.wait()
        return resolve_endpoints(self._core.settings.providers)

    async def _lendable(self) -> dict[str, str]:
        """Providers' keys and secret headers, and nothing else that the keyring holds."""
        found = {it.name: it.base_url for it in await self._config.providers() if it.key_source}
        masker = Masker(known_secrets(self._core.settings))
        for name, endpoint in (await self._endpoints()).items():
            for header, value in _headers(endpoint, masker).items():
                if value == FROM_KEYRING:
                    found[keyring_name(name, header)] = endpoint.info.base_url
        return found


def _out_of_reach(endpoint: Endpoint, host: str, masker: Masker, lends: bool) -> str:
    name = endpoint.info.name
    if endpoint.address.loopback:
        # On the host that address is somebody else's.
        return (
            f"{endpoint.info.title} runs on your computer, at {endpoint.info.base_url}, which "
            f"{host} cannot reach. Choose another model, or set providers.{name}.base_url in the "
            f"settings on {host} to an address that works there."
        )
    if not lends and _has_secret_address(endpoint.address, masker):
        return (
            f"The address of {name} holds a secret, which {host} was not lent. "
            f"To lend it: muxdesk config {show_key(('hosts', host, 'lend_keys'))} true"
        )
    return endpoint.problem


def _search_for_a_host(
    search: SearchSettings, masker: Masker, lends: bool
) -> tuple[SearchSettings, dict[str, str]]:
    """Without the user's SearXNG it is off there, or queries would go to a provider instead."""
    if search.searxng_url:
        address, off = parse_search_address(search.searxng_url), SearchSettings(enabled=False)
        if address.loopback:
            return off, {"search.searxng_url": "It names an address on your computer."}
        if not lends and _has_secret_address(address, masker):
            return off, {"search.searxng_url": "It may hold a secret."}
    return search, {}


def _has_secret_address(address: Address, masker: Masker) -> bool:
    slots = [*address.query, ("", urlsplit(address.roots[0]).path)]
    return bool(address.login) or any(may_be_secret(*slot, masker) for slot in slots)


def _for_a_host(
    config: ProviderConfig, endpoint: Endpoint, masker: Masker, lends: bool
) -> ProviderConfig:
    """With what this computer's variables add to it written out."""
    url = endpoint.given_url
    if not lends and _has_secret_address(endpoint.address, masker):
        url = urlsplit(endpoint.info.base_url)._replace(path="").geturl()
    return replace(config, base_url=url, headers=_headers(endpoint, masker))


def _headers(endpoint: Endpoint, masker: Masker) -> dict[str, str]:
    """A secret one is asked for like a key."""
    headers = {}
    for name, template in endpoint.headers.items():
        value = HEADER_REFERENCE.sub(lambda found: variable(found[1] or found[2]), template)
        is_secret = FROM_KEYRING in template or may_be_secret(name, value, masker)
        headers[name] = FROM_KEYRING if is_secret else value or template
    return headers


def _portable(
    table: str, programs: Mapping[str, Program], masker: Masker
) -> tuple[dict[str, Program], dict[str, str]]:
    """Those that mean the same on any machine, and why each of the others stays here."""
    kept: dict[str, Program] = {}
    left: dict[str, str] = {}
    for name in programs:
        program: Program = programs[name]
        slots = [("", program.command), *slots_of(program)]
        if any(may_be_secret(*slot, masker) for slot in slots):
            left[f"{table}.{name}"] = "It may hold a secret."
        elif any(getattr(program, key, "") for key in ("cwd", "env_file")) or _names_this_computer(
            text for _, text in slots
        ):
            left[f"{table}.{name}"] = "It names a file or an address on your computer."
        else:
            kept[name] = program
    return kept, left


def _names_this_computer(texts: Iterable[str]) -> bool:
    text = "\n".join(texts)
    hosts = re.findall(r"(?:://|@|^)(?:\[([^\]]+)\]|([\w.-]+))", text, re.MULTILINE)
    return bool(_PATH.search(text)) or any(is_loopback(v6 or name) for v6, name in hosts)
