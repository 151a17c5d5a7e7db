"""What each kind of server says about its models."""

from tests.support.strict_server.anthropic_rules import CLAUDES
from tests.support.strict_server.chat_rules import OLLAMA_NON_THINKING

_PAGE_SIZE = 10
# In place of a list, for a server that has no such endpoint.
ABSENT = object()
PULL_EVENTS = (
    {"status": "pulling manifest"},
    {"status": "pulling a1", "digest": "sha256:a1", "total": 900},
    {"status": "pulling a1", "digest": "sha256:a1", "total": 900, "completed": 450},
    {"status": "pulling a1", "digest": "sha256:a1", "total": 900, "completed": 900},
    {"status": "pulling b2", "digest": "sha256:b2", "total": 100, "completed": 100},
    {"status": "success"},
)


def default_listings():
    return {
        "anthropic": [_claude(name, facts) for name, facts in CLAUDES.items()],
        "openai": [
            {"id": name} for name in ("gpt-6-luna", "gpt-6.2-sol", "text-embedding-3-small")
        ],
        "ollama": [{"id": "qwen3:8b"}, {"id": OLLAMA_NON_THINKING}],
        "llamacpp": [{"id": "local", "meta": {"n_ctx_train": 131_072}}],
        "lmstudio": [{"id": "qwen/qwen3-8b"}],
        "vllm": [{"id": "Qwen/Qwen3-8B"}],
        "deepseek": [{"id": "deepseek-v4-flash"}, {"id": "deepseek-v4-pro"}],
        "gemini": [{"id": "models/gemini-3.5-flash"}],
        "openrouter": [{"id": "anthropic/claude-haiku-5.5", "context_length": 1_000_000}],
    }


def page(provider, models, query, window):
    if provider == "vllm" and window:
        models = [{"max_model_len": window} | model for model in models]
    if provider != "anthropic":
        return {"object": "list", "data": models}
    ids = [model["id"] for model in models]
    start = ids.index(query["after_id"]) + 1 if "after_id" in query else 0
    end = min(start + _PAGE_SIZE, len(ids))
    last = ids[end - 1] if ids else None
    return {"data": models[start:end], "has_more": end < len(ids), "last_id": last}


def native(provider, path, models, window):
    """Local servers' own endpoints. None for any other."""
    match provider, path:
        case "llamacpp", "props":
            return {"default_generation_settings": {"n_ctx": window}}
        case "lmstudio", "api/v1/models":
            loaded = [{"config": {"context_length": window}}] if window else []
            return {"models": [{"key": m["id"], "loaded_instances": loaded} | m for m in models]}
    return None


def _claude(name, facts):
    def flags(names, supported):
        return {each: {"supported": each in supported} for each in names}

    kinds = ("adaptive", "enabled", "disabled", "between_tools")
    return {
        "id": name,
        "type": "model",
        "lifecycle": "active",
        "max_input_tokens": facts.window,
        "max_tokens": facts.output,
        "capabilities": {
            "thinking": {"supported": True, "types": flags(kinds, facts.thinking)},
            "effort": flags(("low", "medium", "high", "xhigh", "max"), facts.efforts),
            "image_input": {"supported": True},
            "structured_outputs": {"supported": True},
        },
    }
