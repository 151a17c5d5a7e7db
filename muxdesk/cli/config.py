"""`muxdesk config`."""

import argparse
import json

from muxdesk.base.app_log import redact
from muxdesk.base.home import Home
from muxdesk.cli.console import pass_on
from muxdesk.storage.settings.file import SettingsFile, to_stored
from muxdesk.storage.settings.schema import resolve, show_key


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "key", metavar="KEY", nargs="?", help="a setting or a table; without it, all are listed"
    )
    parser.add_argument("value", metavar="VALUE", nargs="?", help="the setting's new value")


def run(args: argparse.Namespace) -> int:
    file = SettingsFile(Home.from_environment())
    if args.key is None:
        pass_on(file.notices)
        _list(file, "")
        return 0
    path, shape = resolve(args.key)
    key = show_key(path)
    # A problem with the very value that is being replaced is no longer news.
    pass_on(each for each in file.notices if args.value is None or f" {key} must" not in each)
    if args.value is not None:
        file.set(key, args.value)
        return 0
    value = file.get(key)
    if shape.kind in ("table", "map"):
        _list(file, f"{key}.")
    else:
        print(value if isinstance(value, str) else _as_json(value))
    return 0


def _list(file: SettingsFile, prefix: str) -> None:
    for key, value in file.items():
        if key.startswith(prefix):
            # People paste this list into bug reports, and a header or a variable may hold a token.
            print(redact(f"{key} = {_as_json(value)}"))


def _as_json(value: object) -> str:
    return json.dumps(to_stored(value), ensure_ascii=False)
