import pytest

from muxdesk.conversation.model_names import model_name


@pytest.mark.parametrize(
    ("model", "name"),
    [
        ("anthropic:claude-sonnet-5-6", "Claude Sonnet 5.6"),
        ("anthropic:claude-3-5-haiku-20241022", "Claude 3.5 Haiku"),
        ("anthropic:claude-sonnet-4-20250514", "Claude Sonnet 4"),
        ("gateway:us.anthropic.claude-opus-4-1-20250805-v1:0", "Claude Opus 4.1"),
        ("openrouter:anthropic/claude-sonnet-4.5", "Claude Sonnet 4.5"),
        ("openai:gpt-6-luna", "GPT-6 Luna"),
        ("openai:gpt-4o-mini-2024-07-18", "GPT-4o Mini"),
        ("openai:o4-mini", "o4 Mini"),
        ("ollama:gpt-oss:20b", "GPT-OSS 20B"),
        ("ollama:llama3.2:latest", "Llama3.2"),
        ("groq:llama-3-8b", "Llama 3 8B"),
        ("llamacpp:/models/Qwen3-30B-A3B-Q4_K_M.gguf", "Qwen3 30B A3B Q4_K_M"),
        ("llamacpp:mistral.gguf", "Mistral"),
        ("deepseek:deepseek-v4-flash", "DeepSeek V4 Flash"),
        ("local:/", "local:/"),
        ("", ""),
    ],
)
def test_a_model_is_named_as_people_write_it(model, name):
    assert model_name(model) == name
