"""Keeps an agent within the chat's rights, and on the options that the user chose."""

from dataclasses import replace

from muxdesk.agents.catalog import AgentProgram
from muxdesk.agents.link import Link
from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.sessions import Session
from muxdesk.conversation.thinking import LEVELS, clamp_level
from muxdesk.protocol.agents import AgentOffer, AgentOption, option_key
from muxdesk.providers.errors import ProviderError

_STRICT_MODES = {"plan": "plan mode", "sandbox": "the sandbox", "chat": "a chat without tools"}


def refusal(agent: AgentProgram, session: Session) -> str:
    """Why it may not run in this chat, or nothing."""
    mode = _STRICT_MODES.get("plan" if session.read_only else session.access)
    if agent.preset.is_held or not mode:
        return ""
    return (
        f"{agent.title} cannot run in {mode}, because muxdesk cannot turn its own tools off. "
        "Choose Ask or Full access, or another agent."
    )


def oversteps(link: Link, session: Session) -> str:
    """The same for one that runs: the chat's mode, or its own, may have changed."""
    mode = AgentOffer(link.options).option("mode")
    if mode and mode.current not in mode.allowed(_is_free(session)):
        return (
            f"{link.agent.title} was stopped, because its mode “{mode.current}” needs Full access. "
            "Continue to go on in a mode that asks."
        )
    return refusal(link.agent, session)


async def apply_options(link: Link, session: Session, model: str, defaults: AgentOffer) -> None:
    """The model first, since the other options may depend on it."""
    for first in sorted(link.options, key=lambda each: each.category != "model"):
        if option := next((each for each in link.options if each.id == first.id), None):
            await link.choose(option, _wanted(link, option, session, model, defaults))
    if model and not AgentOffer(link.options).option("model"):
        raise MuxdeskError(f"{link.agent.title} offers no models. Use agent:{link.agent.name}.")


def _wanted(
    link: Link, option: AgentOption, session: Session, model: str, defaults: AgentOffer
) -> str:
    values = [each.value for each in option.choices]
    if option.category == "model" and model:
        if model not in values:
            raise MuxdeskError(
                f"{link.agent.title} has no model {model!r}. It offers: {', '.join(values[:30])}."
            )
        return model
    fallback = link.agent.preset.fallback
    if option.category == "model" and fallback and all(x.startswith(fallback) for x in values):
        raise ProviderError(
            "auth",
            f"{link.agent.sign_in_advice} To use one of its hosted models, choose that by name, "
            f"as in agent:{link.agent.name}:{option.current}.",
        )
    if option.category == "thought_level" and (levels := [x for x in LEVELS if x in values]):
        return clamp_level(session.thinking, levels) if levels != ["off"] else "off"
    default = next((each.current for each in defaults.options if each.id == option.id), None)
    wish = dict(session.agent_options).get(option_key(session.model, option))
    with_default = replace(option, current=default) if default in values else option
    if (value := with_default.chosen(wish, _is_free(session))) is None and values:
        raise MuxdeskError(
            f"{link.agent.title} offers no mode in which it is known to ask first. "
            "Choose Full access, or another agent."
        )
    return value or option.current


def may_act_unasked(link: Link) -> bool:
    mode = AgentOffer(link.options).option("mode")
    return not link.agent.preset.is_held or bool(mode and mode.current not in mode.allowed(False))


def _is_free(session: Session) -> bool:
    return session.access == "full" and not session.read_only
