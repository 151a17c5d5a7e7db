"""The environment variables that hold the app's own keys, which no command may inherit."""

from muxdesk.protocol.presets import PRESETS
from muxdesk.providers.headers import secret_variables
from muxdesk.shell.environment import command_environment, user_start_up
from muxdesk.storage.known_secrets import mcp_only_variables
from muxdesk.storage.settings import Settings

_ALSO_READ_BY_SDKS = ("ANTHROPIC_AUTH_TOKEN", "OPENAI_ADMIN_KEY")


def provider_key_names(settings: Settings) -> set[str]:
    presets = (preset.key_env for preset in PRESETS.values())
    custom = (provider.api_key_env.strip().lstrip("$") for provider in settings.providers.values())
    in_headers = (
        name for each in settings.providers.values() for name in secret_variables(each.headers)
    )
    return {*_ALSO_READ_BY_SDKS, *presets, *custom, *in_headers} - {""}


async def secret_names(settings: Settings) -> set[str]:
    # Only after that are the values known that the user's shell exports.
    await user_start_up()
    return provider_key_names(settings) | mcp_only_variables(settings)


async def environment_without_secrets(settings: Settings) -> dict[str, str]:
    return await command_environment(await secret_names(settings))
