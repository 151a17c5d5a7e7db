"""Which service searches the web for a chat, and the request to a model that searches."""

from dataclasses import replace

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.resources import prompt
from muxdesk.conversation.messages import Message
from muxdesk.conversation.models import split_model
from muxdesk.conversation.parts import Text
from muxdesk.conversation.projection import project
from muxdesk.conversation.web_search import Findings, SearchService
from muxdesk.protocol.addresses import parse_search_address
from muxdesk.providers.errors import ProviderError
from muxdesk.service.core import Core

_ANSWER_TOKENS = 2000


def search_service(core: Core, chat_model: str) -> SearchService:
    """Raises MuxdeskError if there is none. No other stands in for one that the user chose."""
    chosen, gateway = core.settings.search, core.gateway
    if not chosen.enabled:
        raise MuxdeskError("Web search is off.")
    if chosen.searxng_url:
        host = parse_search_address(chosen.searxng_url).roots[0].split("/")[2]
        return SearchService(f"SearXNG at {host}", address=chosen.searxng_url)
    model = chosen.model or chat_model
    if not core.facts(model).searches:
        raise MuxdeskError(f"{model} cannot search the web.")
    provider = split_model(model)[0]
    title = next(each.title for each in gateway.providers() if each.name == provider)
    # The pages are most of the cost, and a small model reads them as well.
    cheap = None if chosen.model else gateway.cheap_model(provider)
    first = cheap if cheap and core.facts(cheap).searches else model
    return SearchService(title, models=tuple(dict.fromkeys((first, model))))


async def search_with_model(
    core: Core, session_id: str, service: SearchService, query: str
) -> Findings:
    """Nothing of the chat is sent but the query."""
    model, *others = service.models
    question = Message("user", (Text(query),))
    request = project([question], core.facts(model), system=prompt("search"), thinking="low")
    request = replace(request, max_output_tokens=_ANSWER_TOKENS)
    try:
        return await core.gateway.search(request, core.bill(session_id, "search", model))
    except ProviderError as error:
        # A key may be limited to some models.
        if not others or error.failure.kind not in ("model_not_found", "auth"):
            raise
    return await search_with_model(core, session_id, replace(service, models=tuple(others)), query)
