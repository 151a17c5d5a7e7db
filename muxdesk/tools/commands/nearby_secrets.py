"""Teaches the masker the secrets that a command may print without their names.

`source .env; echo $DB_PASSWORD`, `jq -r .token config.json` and a traceback all do that.
"""

import asyncio
import glob
import os
import re
from contextlib import suppress
from itertools import islice
from pathlib import Path

from muxdesk.base.files import read_configuration
from muxdesk.base.secrets.masker import Masker
from muxdesk.storage.known_secrets import masker_for
from muxdesk.storage.settings import Settings

_DOTENV = (".env", ".env.local", ".env.development", ".env.production", ".envrc")
_WORD = re.compile(r"[\w./~*@+-]+")
# Not source code, whose passwords are mostly its tests'.
_CONFIGURATION = re.compile(
    r"\.?[\w-]+|\.env.*|.*\.(?:env|json|ya?ml|toml|ini|cfg|conf|cnf|properties|tfvars|key|pem|txt)"
)
_TEMPLATE = re.compile(r".*\b(?:example|sample|template|dist)\b.*")
_MAX_SCRIPT_CHARS, _MAX_LISTED = 2000, 1000
_MAX_FILES, _MAX_FILE_BYTES = 24, 32 * 1024


async def learn_nearby_secrets(script: str, folder: Path, settings: Settings) -> None:
    """From the folder's `.env` files, and the small configuration files that the script names."""
    if not (settings.tools.mask_secrets and os.path.isdir(folder)):
        return
    words = dict.fromkeys([*_DOTENV, *_WORD.findall(script[:_MAX_SCRIPT_CHARS])])
    # A pattern over several levels of folders could take long.
    patterns = (os.path.expanduser(word) for word in words if "*" not in os.path.dirname(word))
    paths = (folder / name for each in patterns for name in glob.iglob(each, root_dir=folder))
    if files := list(islice(filter(_is_configuration, islice(paths, _MAX_LISTED)), _MAX_FILES)):
        await asyncio.to_thread(_learn, files, masker_for(settings))


def _learn(files: list[Path], masker: Masker) -> None:
    for path in files:
        with suppress(OSError):
            text = read_configuration(path)
            masker.recognise(str(path), text)
            masker.find(text)


def _is_configuration(path: Path) -> bool:
    if not _CONFIGURATION.fullmatch(path.name) or _TEMPLATE.fullmatch(path.name):
        return False
    with suppress(OSError):
        # The kernel's files have no size, and reading one can block.
        return path.is_file() and 0 < path.stat().st_size <= _MAX_FILE_BYTES
    return False
