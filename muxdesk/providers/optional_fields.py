"""The fields that a request can do without, for servers that refuse what they do not know."""

from collections.abc import Iterable, Iterator

from muxdesk.providers.json_values import Json, objects

# The objects that may hold each one. "" is the body, and a list stands for all of its items.
# An inner field comes before the one around it, since an error's path names both.
_HOLDERS = {
    "display": ("thinking",),
    "effort": ("output_config",),
    "strict": ("tools", "tools.function"),
    "eager_input_streaming": ("tools",),
    "cache_control": ("", "system", "messages.content"),
    "is_error": ("messages.content",),
    "title": ("messages.content",),
    "reasoning_content": ("messages",),
    "reasoning_details": ("messages",),
    "extra_content": ("messages.tool_calls",),
    "phase": ("input",),
    "detail": ("input.content",),
    "reasoning": ("", "messages"),
    "reasoning_effort": ("",),
    "chat_template_kwargs": ("",),
    "thinking": ("",),
    "output_config": ("",),
    "stream_options": ("",),
    "prompt_cache_key": ("",),
    "include": ("",),
    "store": ("",),
    "temperature": ("",),
    "top_p": ("",),
    "max_output_tokens": ("",),
}
OPTIONAL_FIELDS = tuple(_HOLDERS)


def fields_in(body: Json) -> list[str]:
    return [name for name in _HOLDERS if any(name in each for each in _holders(body, name))]


def without(body: Json, names: Iterable[str]) -> Json:
    """Changes `body`, which must be fresh."""
    for name in names:
        for holder in _holders(body, name):
            holder.pop(name, None)
    return body


def _holders(body: Json, name: str) -> Iterator[Json]:
    for path in _HOLDERS.get(name, ()):
        holders = [body]
        for step in filter(None, path.split(".")):
            inner = [holder.get(step) for holder in holders]
            holders = [each for one in inner for each in objects(one) or objects([one])]
        yield from holders
