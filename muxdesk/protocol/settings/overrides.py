"""The settings as they apply to one chat."""

from dataclasses import replace

from muxdesk.conversation.sessions import Session
from muxdesk.protocol.settings.tables import Settings


def for_chat(settings: Settings, session: Session) -> Settings:
    # A chat may name an experiment that has since ended.
    own = {
        name: is_on for name, is_on in session.experiments if hasattr(settings.experiments, name)
    }
    return replace(settings, experiments=replace(settings.experiments, **own)) if own else settings
