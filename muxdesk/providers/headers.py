"""A provider's own headers, whose values may stand in a variable or in the keyring."""

import re
from collections.abc import Callable, Mapping

from muxdesk.base.app_log import keep_secret
from muxdesk.base.user_environment import variables
from muxdesk.providers.errors import ProviderError

FROM_KEYRING = "${keyring}"
_REFERENCE = re.compile(r"\$\{(?:env:)?(\w+)\}|\{env:(\w+)\}")
_SECRET_HEADER = re.compile(r"key|token|secret|auth|pass|cookie", re.IGNORECASE)


def keyring_name(provider: str, header: str) -> str:
    return f"{provider}/{header}".lower()


def variables_in(value: str) -> list[str]:
    found = _REFERENCE.finditer(value)
    return [each[1] or each[2] for each in found if each[0] != FROM_KEYRING]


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

        return _REFERENCE.sub(look_up, template)

    return {name: filled(name, template) for name, template in headers.items() if template}
