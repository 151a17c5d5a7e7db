"""`python -m tests.support.reference` rewrites the table of settings in docs/reference.md."""

import json
import re
from pathlib import Path

from muxdesk.protocol.settings.schema import describe_settings

PATH = Path(__file__).parents[2] / "docs" / "reference.md"


def with_current_keys(reference):
    rows = "".join(
        f"| `{it.key}` | `{json.dumps(it.default)}` | {it.shape.allowed} | {it.help} |\n"
        for it in describe_settings()
    )
    table = re.search(r"### Keys\n.*?\|---\|\n((?:\|[^\n]*\n)+)", reference, re.DOTALL)
    return reference[: table.start(1)] + rows + reference[table.end(1) :]


if __name__ == "__main__":
    PATH.write_text(with_current_keys(PATH.read_text(encoding="utf-8")), encoding="utf-8")
