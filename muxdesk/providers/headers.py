"""A provider's own headers, whose values may stand in a variable or in the keyring."""

import re
from collections.abc import Callable, Mapping

from muxdesk.base.app_log import keep_secret
from muxdesk.base.user_environment import variables
from muxdesk.protocol.addresses import WRAPPING
from muxdesk.protocol.providers import FROM_KEYRING, HEADER_REFERENCE, variables_in
from muxdesk.providers.errors import ProviderError

_SECRET_HEADER = re.compile(r"key|token|secret|auth|pass|cookie", re.IGNORECASE)
_KEY_LABEL = re.compile(r"^([Bb]earer\s|(export\s+)?[A-Z_]+_KEY\s*=)")


def keyring_name(provider: str, header: str) -> str:
    return f"{provider}/{header}".lower()


def secret_variables(headers: Mapping[str, str]) -> list[str]:
    """Unlike `X-User = "${USER}"`, which commands still need."""
    secrets = (value for name, value in headers.items() if _SECRET_HEADER.search(name))
    return [variable for value in secrets for variable in variables_in(value)]


def is_sendable(name: str, value: str) -> bool:
    return bool(re.fullmatch(r"[\w-]+", name, re.ASCII)) and value.isascii() and value.isprintable()


def filled_headers(
    provider: str, headers: Mapping[str, str], stored_key: Callable[[str], str | None]
) -> dict[str, str]:
    """May wait for the keyring. A blank header is left out, since servers refuse one."""

    def filled(name: str, template: str) -> str:
        def look_up(reference: re.Match[str]) -> str:
            if reference[0] == FROM_KEYRING:
                value = stored_key(keyring_name(provider, name)) or ""
                advice = "is not in the keyring. Enter it in Settings, under Providers"
            else:
                variable = reference[1] or reference[2]
                value = variables().get(variable, "").strip()
                advice = f"comes from {variable}. Set that to one line of ASCII"
            if not value or not is_sendable(name, value):
                raise ProviderError("setup", f"The header {name} of {provider} {advice}.")
            if _SECRET_HEADER.search(name):
                keep_secret(value)
            return value

        return HEADER_REFERENCE.sub(look_up, template)

    return {name: filled(name, template) for name, template in headers.items() if template}


def clean_key(pasted: str) -> str:
    """Without the quotes, line breaks, `Bearer` or `NAME=` that copying brings along."""
    key = _KEY_LABEL.sub("", pasted.strip(WRAPPING)).strip(WRAPPING)
    key = re.sub(r"[\s\u200b]+", "", key)
    if not (key.isascii() and key.isprintable()):
        raise ProviderError(
            "setup",
            "That key holds characters that no key has, such as … or •. "
            "It may be a shortened copy: copy the whole key again.",
        )
    return key
