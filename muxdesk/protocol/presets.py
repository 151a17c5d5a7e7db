"""The providers that work by name alone."""

from muxdesk.base.records import record
from muxdesk.conversation.models import WireProtocol


@record
class Preset:
    title: str
    protocol: WireProtocol
    base_url: str
    key_env: str = ""
    base_url_env: str = ""
    # Its id in genai-prices.
    price_list: str = ""
    # Offered before any discovery. The first is the default.
    models: tuple[str, ...] = ()
    # The first that the server lists is offered for System 1.
    cheap_models: tuple[str, ...] = ()
    # Only a server that users run themselves has this.
    start_command: str = ""
    # Where older versions of it listen.
    former_url: str = ""
    # The server's own variables. The first may hold a port too.
    host_env: str = ""
    port_env: str = ""
    # How to give a model on it more context.
    window_advice: str = ""

    @property
    def local(self) -> bool:
        return bool(self.start_command)


PRESETS = {
    "anthropic": Preset(
        "Anthropic",
        "anthropic",
        "https://api.anthropic.com",
        key_env="ANTHROPIC_API_KEY",
        base_url_env="ANTHROPIC_BASE_URL",
        price_list="anthropic",
        models=(
            "claude-sonnet-5-6",
            "claude-opus-5-6",
            "claude-fable-5-2",
            "claude-haiku-5-5",
            "claude-sonnet-5-5",
            "claude-opus-5-5",
        ),
        cheap_models=("claude-haiku-5-5",),
    ),
    "openai": Preset(
        "OpenAI",
        "responses",
        "https://api.openai.com/v1",
        key_env="OPENAI_API_KEY",
        base_url_env="OPENAI_BASE_URL",
        price_list="openai",
        models=("gpt-6.2-sol", "gpt-6.3-astra", "gpt-6.1-terra", "gpt-6-luna"),
        cheap_models=("gpt-6-luna",),
    ),
    "gemini": Preset(
        "Gemini",
        "chat",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        key_env="GEMINI_API_KEY",
        price_list="google",
        models=(
            "gemini-3.8-flash",
            "gemini-4-carbon",
            "gemini-4-hydrogen",
            "gemini-3.1-pro-preview",
            "gemini-3.5-flash-lite",
        ),
        cheap_models=("gemini-3.5-flash-lite",),
    ),
    "deepseek": Preset(
        "DeepSeek",
        "chat",
        "https://api.deepseek.com/v1",
        key_env="DEEPSEEK_API_KEY",
        price_list="deepseek",
        models=("deepseek-v4-pro", "deepseek-flash", "deepseek-v4-flash"),
        cheap_models=("deepseek-flash", "deepseek-v4-flash"),
    ),
    "openrouter": Preset(
        "OpenRouter",
        "chat",
        "https://openrouter.ai/api/v1",
        key_env="OPENROUTER_API_KEY",
        price_list="openrouter",
        models=("openrouter/auto",),
    ),
    "ollama": Preset(
        "Ollama",
        "chat",
        "http://127.0.0.1:11434/v1",
        start_command="ollama serve",
        host_env="OLLAMA_HOST",
    ),
    "llamacpp": Preset(
        "llama.cpp",
        "chat",
        "http://127.0.0.1:9931/v1",
        start_command="llama-server --jinja --port 9931 -m MODEL",
        former_url="http://127.0.0.1:8080/v1",
        host_env="LLAMA_ARG_HOST",
        port_env="LLAMA_ARG_PORT",
        window_advice="Restart llama-server with -c 32768 or more.",
    ),
    "lmstudio": Preset(
        "LM Studio",
        "chat",
        "http://127.0.0.1:1234/v1",
        start_command="lms server start",
        window_advice="Load the model with a context length of 32768 or more.",
    ),
    "vllm": Preset(
        "vLLM",
        "chat",
        "http://127.0.0.1:8000/v1",
        start_command="vllm serve MODEL",
        window_advice="Restart vLLM with --max-model-len 32768 or more.",
    ),
}
