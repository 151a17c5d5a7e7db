"""What a mask looks like, and what it tells a person."""

import re
from collections.abc import Iterable

from muxdesk.base.records import record

# A value has its name, and a number if another had that name first. A shape has its kind and a tag.
MASK = re.compile(r"\[masked:(?P<label>[\w.-]{1,80})(?:(?P<tag>:[0-9a-f]{6})|:\d{1,5})?\]")
_TITLES = {
    "anthropic-key": "Anthropic key",
    "api-key": "API key",
    "aws-key-id": "AWS key id",
    "aws-secret": "AWS secret",
    "digitalocean-token": "DigitalOcean token",
    "github-token": "GitHub token",
    "gitlab-token": "GitLab token",
    "huggingface-token": "Hugging Face token",
    "jwt": "JSON Web Token",
    "npm-token": "npm token",
    "private-key": "private key",
    "pypi-token": "PyPI token",
    "sendgrid-key": "SendGrid key",
    "xai-key": "xAI key",
}


@record
class Secret:
    """Where a secret stands in a text, and what takes its place."""

    start: int
    end: int
    mask: str


def with_masks(text: str, secrets: Iterable[Secret]) -> str:
    pieces: list[str] = []
    position = 0
    for secret in secrets:
        pieces += (text[position : secret.start], secret.mask)
        position = secret.end
    return "".join([*pieces, text[position:]])


def named_mask(name: str, number: int = 1) -> str:
    """It holds no hash of the value, which may be a password that could be guessed from one."""
    label = re.sub(r"[^A-Za-z0-9_.-]", "_", name)[-80:]
    return f"[masked:{label}:{number}]" if number > 1 else f"[masked:{label}]"


def tagged_mask(label: str, value: str) -> str:
    from hashlib import sha256

    return f"[masked:{label}:{sha256(value.encode()).hexdigest()[:6]}]"


def describe_masks(text: str) -> tuple[str, ...]:
    """What was masked in this text, such as "GitHub token" or "OPENAI_API_KEY"."""
    return tuple(dict.fromkeys(map(_title, MASK.finditer(text))))


def _title(mask: re.Match[str]) -> str:
    label = mask["label"]
    return _TITLES.get(label, label.replace("-", " ").capitalize()) if mask["tag"] else label
