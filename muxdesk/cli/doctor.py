"""`muxdesk doctor`."""

import argparse
import asyncio
import shutil
import sqlite3
import tempfile
import textwrap
from collections.abc import Mapping
from contextlib import closing, nullcontext
from pathlib import Path

from muxdesk import __version__
from muxdesk.base import advice
from muxdesk.base.app_log import redact
from muxdesk.base.errors import MuxdeskError
from muxdesk.base.home import Home
from muxdesk.base.system_packages import install_command, missing_qt_libraries
from muxdesk.cli.console import inert
from muxdesk.protocol.providers import ModelFinding, ProviderStatus
from muxdesk.service.api.config import Config
from muxdesk.service.service import Service
from muxdesk.service.visitor import Visitor
from muxdesk.service.web_search import search_service
from muxdesk.shell.environment import command_path
from muxdesk.shell.sandbox import sandbox_problem
from muxdesk.storage.keys import KeyStore
from muxdesk.storage.settings import Settings
from muxdesk.storage.store import Store
from muxdesk.tools.unfollowed import described, find_unfollowed
from muxdesk.workplace.git import (
    FOR_BRINGING_BACK,
    FOR_FILES,
    GitError,
    git_program,
    git_version,
    require_git,
)
from muxdesk.workplace.workplace import Workplace

_PROVIDER_SECS = 20
# The first with FTS5's trigram tokenizer.
_OLDEST_SQLITE = (3, 34)
_KEY_SOURCES = {"environment": "the environment", "keyring": "the keyring"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        help="try this provider:model instead, with three small requests, charged as usual",
    )
    parser.add_argument("--host", help="check this machine instead, over SSH, and set it up")
    parser.epilog = "It asks each configured provider for its models, which costs nothing."


def run(args: argparse.Namespace) -> int:
    if args.host is not None:
        from muxdesk.cli.on_host import run_on_host

        return run_on_host(args)
    if args.model is not None:
        findings = asyncio.run(_try_model(Home.from_environment(), args.model))
    else:
        first = _link if Visitor.current else _qt
        findings = [_show(check()) for check in (first, _bash, _git, _sqlite, _keyring, _sandbox)]
        findings += map(_show, asyncio.run(_stored_and_providers(Home.from_environment())))
    return int(any(finding.verdict == "FAIL" for finding in findings))


async def _try_model(home: Home, model: str) -> list[ModelFinding]:
    findings: list[ModelFinding] = []
    service = Service(home)
    try:
        if (await service.config.facts(model)).agent:
            return [_show(await _agent(service, model))]
        await service.providers.check_model(model, lambda finding: findings.append(_show(finding)))
    finally:
        await service.close()
    return findings


def _show(finding: ModelFinding) -> ModelFinding:
    head = f"{finding.verdict:5} {finding.subject:13} "
    text = textwrap.indent(inert(redact(finding.text)), " " * len(head)).lstrip()
    print(head + text, flush=True)
    return finding


def _link() -> ModelFinding:
    assert Visitor.current is not None
    visit = Visitor.current.visit
    left = [f"{key} stays on your computer. {why}" for key, why in visit.left_behind.items()]
    return _noticed(visit.host, f"muxdesk {__version__}, in {Path(__file__).parents[2]}", left)


def _qt() -> ModelFinding:
    missing = missing_qt_libraries()
    if not missing:
        return ModelFinding("ok", "Qt libraries", "All are installed.")
    command = install_command(missing)
    names = ", ".join(each.debian for each in missing)
    fix = f"Run: sudo sh -c '{command}'" if command else "Install them; these are Debian's names."
    return ModelFinding("FAIL", "Qt libraries", f"The window needs {names}.\n{fix}")


def _bash() -> ModelFinding:
    if path := shutil.which("bash"):
        return ModelFinding("ok", "bash", path)
    return ModelFinding(
        "FAIL", "bash", "Commands need bash. Install it, and put its folder on PATH."
    )


def _git() -> ModelFinding:
    try:
        command_path(wait=True)
        require_git(FOR_FILES, "Reviewing uncommitted work, committing or making a worktree")
        require_git(FOR_BRINGING_BACK, "Bringing a worktree's work back")
    except GitError as error:
        return ModelFinding("warn", "git", str(error))
    return ModelFinding("ok", "git", f"{'.'.join(map(str, git_version()))}, {git_program()}")


def _sqlite() -> ModelFinding:
    with closing(sqlite3.connect(":memory:")) as db:
        (has_search,) = db.execute("SELECT sqlite_compileoption_used('ENABLE_FTS5')").fetchone()
    if has_search and sqlite3.sqlite_version_info >= _OLDEST_SQLITE:
        return ModelFinding("ok", "SQLite", sqlite3.sqlite_version)
    fix = "muxdesk needs 3.34 or later, with FTS5. Use a Python that has it."
    return ModelFinding("FAIL", "SQLite", f"This is {sqlite3.sqlite_version}. {fix}")


def _keyring() -> ModelFinding:
    problem = KeyStore().problem()
    return ModelFinding(
        "warn" if problem else "ok", "Keyring", problem or "Keys can be kept in it."
    )


def _sandbox() -> ModelFinding:
    problem = sandbox_problem()
    return ModelFinding("warn" if problem else "ok", "Sandbox", problem or "bubblewrap works.")


async def _stored_and_providers(home: Home) -> list[ModelFinding]:
    try:
        with closing(Store(home, repair=False)) as store:
            data = _noticed("Data", str(home.data), store.notices)
        with tempfile.TemporaryDirectory() if store.notices else nullcontext(home.data) as folder:
            # A service would set a damaged database aside, so then it gets a folder of its own.
            return [data, *await _settings_and_providers(Service(Home(home.config, Path(folder))))]
    except MuxdeskError as error:
        return [ModelFinding("FAIL", "Data", str(error))]


async def _settings_and_providers(service: Service) -> list[ModelFinding]:
    try:
        core, config = service.core, service.config
        if refusal := core.settings_file.refusal:
            return [ModelFinding("FAIL", "Settings", refusal)]
        findings = [
            _noticed("Settings", str(core.home.settings_file), core.settings_file.notices),
            *await _models(config, core.settings),
        ]
        findings += _other_tools(core.settings)
        agents = await _agents(service)
        findings += agents
        configured = [each for each in await config.providers() if each.configured]
        findings += await _search(service)
        if not configured and not any(each.verdict == "ok" for each in agents):
            fix = "Set ANTHROPIC_API_KEY or OPENAI_API_KEY, or run `muxdesk` and add one there."
            return [*findings, ModelFinding("warn", "Providers", f"None is set up. {fix}")]
        withheld = core.visitor.withheld(core.settings_file.current) if core.visitor else {}
        tries = (_provider(config, each, withheld) for each in configured)
        return [*findings, *await asyncio.gather(*tries)]
    finally:
        await service.close()


async def _search(service: Service) -> list[ModelFinding]:
    """Only a service that the user has chosen. SearXNG is tried, since that costs nothing."""
    from muxdesk.tools.web.searxng import search_searxng

    chosen = service.core.settings.search
    if not (chosen.enabled and (chosen.model or chosen.searxng_url)):
        return []
    try:
        found = search_service(service.core, chosen.model)
        if not found.address:
            keyless = (
                p.name for p in await service.config.providers() if p.needs_key and not p.key_source
            )
            if chosen.model.partition(":")[0] in keyless:
                raise MuxdeskError(f"{found.title} has no key, so {chosen.model} cannot search.")
            return [ModelFinding("ok", "Web search", f"{chosen.model} searches for every chat.")]
        findings = await search_searxng(found.address, "SearXNG")
    except MuxdeskError as error:
        fix = (
            ""
            if chosen.searxng_url
            else "\nChange it with: muxdesk config search.model PROVIDER:MODEL"
        )
        return [ModelFinding("FAIL", "Web search", f"{error}{fix}")]
    text = f"{found.title} gives {len(findings.sources)} result(s)."
    return [_noticed("Web search", text, list(findings.notes))]


def _other_tools(settings: Settings) -> list[ModelFinding]:
    found = find_unfollowed(Workplace.at("."), from_home=settings.tools.set_up_from_home)
    text = "\n".join(["These settings do not hold in muxdesk:", *described(found)])
    return [ModelFinding("warn", "Other tools", text)] if found else []


async def _agents(service: Service) -> list[ModelFinding]:
    """Only those that the user has chosen are started."""
    settings, findings = service.core.settings, []
    for agent in await service.agents.statuses():
        if agent.name in settings.agents or f"{settings.model}:".startswith(f"{agent.model}:"):
            findings.append(await _agent(service, agent.model))
        elif agent.path:
            text = f"{agent.path}\nTo start it: {advice.command('doctor', '--model', agent.model)}"
            findings.append(ModelFinding("ok", agent.model, text))
    return findings


async def _agent(service: Service, model: str) -> ModelFinding:
    try:
        return ModelFinding("ok", model, await service.agents.check(model))
    except MuxdeskError as error:
        return ModelFinding("FAIL", model, str(error))


def _noticed(subject: str, place: str, notices: list[str]) -> ModelFinding:
    return ModelFinding("warn" if notices else "ok", subject, "\n".join([place, *notices]))


async def _models(config: Config, settings: Settings) -> list[ModelFinding]:
    chosen = {
        "model": settings.model,
        "system1.model": settings.system1.model,
        "compaction.model": settings.compaction.model,
    }
    findings = []
    for key, model in chosen.items():
        try:
            if model:
                await config.facts(model)
        except MuxdeskError as error:
            fix = f"Change it with: muxdesk config {key} PROVIDER:MODEL"
            findings.append(ModelFinding("FAIL", key, f"{error}\n{fix}"))
    return findings


async def _provider(
    config: Config, provider: ProviderStatus, withheld: Mapping[str, str]
) -> ModelFinding:
    if reason := withheld.get(provider.name):
        return ModelFinding("warn", provider.name, reason)
    if provider.key_source == "lent":
        text = f"It would borrow your key. Try it with --model {provider.name}:MODEL"
        return ModelFinding("ok", provider.name, text)
    try:
        async with asyncio.timeout(_PROVIDER_SECS):
            models = await config.list_models(provider.name)
    except MuxdeskError as error:
        return ModelFinding("FAIL", provider.name, str(error))
    except TimeoutError:
        fix = "Check the address, the network and any proxy."
        text = f"{provider.base_url} did not answer in {_PROVIDER_SECS} s. {fix}"
        return ModelFinding("FAIL", provider.name, text)
    if models is None:
        fix = f"Try one with: {advice.command('doctor')} --model {provider.name}:MODEL"
        return ModelFinding(
            "warn", provider.name, f"{provider.base_url} has no list of models. {fix}"
        )
    source = _KEY_SOURCES.get(provider.key_source or "")
    key = f", with the key from {source}" if source else ""
    return ModelFinding(
        "ok", provider.name, f"{provider.base_url} lists {len(models)} model(s){key}."
    )
