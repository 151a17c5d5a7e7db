"""Puts real values back where a model wrote masks, so that no mask reaches a file."""

import re
from collections import defaultdict

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.secrets.masker import Masker
from muxdesk.base.secrets.masks import MASK


def restore(text: str, file_text: str, masker: Masker) -> str:
    """Only the file's own secrets come back, so a mask cannot carry one to another file."""
    if not MASK.search(text):
        return text
    values: defaultdict[str, set[str]] = defaultdict(set)
    # The model may have met a mask before masking was turned off, or before its value had a name.
    shapes = (each for each in Masker().find(file_text) if _is_tagged(each.mask))
    for secret in (*Masker(masker.known, memory=masker.memory).find(file_text), *shapes):
        values[secret.mask].add(file_text[secret.start : secret.end])
    for literal in MASK.finditer(file_text):
        values[literal[0]].add(literal[0])

    def real(mask: re.Match[str]) -> str:
        if len(found := values[mask[0]]) == 1:
            return next(iter(found))
        if found:
            raise MuxdeskError(
                f"Nothing was written: {mask[0]} stands for several values in this file. "
                "Use file_edit on the text around it."
            )
        raise MuxdeskError(
            f"Nothing was written: {mask[0]} masks a secret that is not in this file. "
            "Copy it with a command that does not print it, or ask the user to fill it in."
        )

    return MASK.sub(real, text)


def _is_tagged(mask: str) -> bool:
    return any(each["tag"] for each in MASK.finditer(mask))
