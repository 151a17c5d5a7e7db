"""Providers, their headers, and what trying one shows."""

import re
from typing import Literal

from muxdesk.base.records import record
from muxdesk.conversation.models import WireProtocol

KeySource = Literal["environment", "keyring", "run", "lent"]
# A warning is about something that muxdesk can work without.
Verdict = Literal["ok", "warn", "FAIL"]
FROM_KEYRING = "${keyring}"
HEADER_REFERENCE = re.compile(r"\$\{(?:env:)?(\w+)\}|\{env:(\w+)\}")


@record
class ProviderInfo:
    name: str
    title: str
    protocol: WireProtocol
    base_url: str
    key_env: str
    needs_key: bool
    local: bool
    # It is in the settings, or its key or URL is in the environment.
    configured: bool


@record
class ProviderStatus(ProviderInfo):
    key_source: KeySource | None
    # Its last request, with this key and at this address, went through.
    answered: bool = False

    @property
    def usable(self) -> bool:
        return self.key_source is not None or (self.configured and not self.needs_key)


@record
class LocalServer:
    provider: str
    title: str
    base_url: str
    # As `provider:model`. A fresh Ollama has none.
    models: tuple[str, ...]


@record
class PullProgress:
    status: str
    # Over all layers so far. The total is 0 until the first is announced.
    done_bytes: int
    total_bytes: int


@record
class ModelFinding:
    verdict: Verdict
    subject: str
    text: str


def variables_in(value: str) -> list[str]:
    found = HEADER_REFERENCE.finditer(value)
    return [each[1] or each[2] for each in found if each[0] != FROM_KEYRING]
