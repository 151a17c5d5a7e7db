"""Writes into the user's models.toml which known model a deployment serves."""

import glob
from pathlib import Path

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.files import read_configuration, write_atomically


def write_same_as(path: Path, model: str, known_as: str | None) -> None:
    """Keeps all else in the file, comments included. None takes the statement back."""
    import tomlkit

    pattern = glob.escape(model)
    try:
        document = tomlkit.parse(read_configuration(path) if path.exists() else "")
        entries = document.setdefault("model", tomlkit.aot())
        for index, entry in reversed(list(enumerate(entries))):
            if entry.get("match") == pattern and entry.pop("same_as", None) and len(entry) == 1:
                del entries[index]
        if known_as:
            entries.append({"match": pattern, "same_as": known_as})
        if not entries:
            # As `model = []`, it would clash with the next entry that the user writes.
            del document["model"]
        write_atomically(path.resolve(), tomlkit.dumps(document).encode())
    except (OSError, ValueError, AttributeError) as error:
        raise MuxdeskError(f"Could not change {path}: {error}. Correct it, then retry.") from None
