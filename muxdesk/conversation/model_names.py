"""A model's id as people write its name: anthropic:claude-sonnet-5-6 is Claude Sonnet 5.6."""

import re

# A vendor's path or Bedrock prefix, and what only pins a release or names a file.
_PREFIX = r"^.*/|^(?:[a-z]+\.)+(?=[a-z]{3}.*-)"
_SUFFIX = r"(?:[-@]20\d\d-?\d\d-?\d\d)?(?:-v\d:\d)?(?::latest|\.gguf)?$"
_SPELLINGS = {"deepseek": "DeepSeek", "minimax": "MiniMax", "openai": "OpenAI", "qwq": "QwQ"}
_AGENTS = {"claude": "Claude Code", "codex": "Codex"}
_CAPITALS = r"gpt|glm|oss|vl|it|ai|[a-z]?\d+(?:[.x]\d+)?[bkm]|i?q\d\w*|fp\d+"


def model_name(model: str) -> str:
    """Two ids can share a name, so whatever shows it also offers the id."""
    if model.startswith("agent:"):
        agent, _, own = model.removeprefix("agent:").partition(":")
        return _AGENTS.get(agent, agent) + (own and f" · {model_name(f':{own}')}")
    name = re.sub(f"{_PREFIX}|{_SUFFIX}", "", model.partition(":")[2])
    name = re.sub(r"(?<=-\d)-(?=\d(?:-|$))", ".", name)
    words = " ".join(map(_spelled, re.findall(r"[^-:\s]+", name)))
    return re.sub(r"^(GPT|GLM) ", r"\1-", words) or model


def _spelled(word: str) -> str:
    if re.fullmatch(_CAPITALS, word):
        return word.upper()
    keeps_case = not word.islower() or re.fullmatch(r"o\d|\d.*", word)
    return word if keeps_case else _SPELLINGS.get(word, word.capitalize())
