"""The environment variables that hold the app's own keys, which no command may inherit."""

from muxdesk.providers.headers import secret_variables
from muxdesk.providers.presets import PRESETS
from muxdesk.storage.settings import Settings

_ALSO_READ_BY_SDKS = ("ANTHROPIC_AUTH_TOKEN", "OPENAI_ADMIN_KEY")


def provider_key_names(settings: Settings) -> set[str]:
    presets = (preset.key_env for preset in PRESETS.values())
    custom = (provider.api_key_env.strip().lstrip("$") for provider in settings.providers.values())
    in_headers = (
        name for each in settings.providers.values() for name in secret_variables(each.headers)
    )
    return {*_ALSO_READ_BY_SDKS, *presets, *custom, *in_headers} - {""}
