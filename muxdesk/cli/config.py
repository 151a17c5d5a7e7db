"""`muxdesk config`."""

import argparse
import json

from muxdesk.base.app_log import redact
from muxdesk.base.errors import MuxdeskError
from muxdesk.base.home import Home
from muxdesk.cli.console import pass_on, tell
from muxdesk.protocol.settings.schema import describe_settings, resolve, show_key
from muxdesk.storage.settings.file import SettingsFile, to_stored


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "key", metavar="KEY", nargs="?", help="a setting or a table; without it, all are listed"
    )
    parser.add_argument("value", metavar="VALUE", nargs="?", help="the setting's new value")
    action = parser.add_mutually_exclusive_group()
    action.add_argument(
        "--describe", action="store_true", help="say what the settings mean and may be"
    )
    action.add_argument(
        "--reset",
        action="store_true",
        help="return KEY to its default; without KEY, set the whole file aside",
    )


def run(args: argparse.Namespace) -> int:
    file = SettingsFile(Home.from_environment())
    if (args.describe or args.reset) and args.value is not None:
        raise MuxdeskError("--describe and --reset take no value.")
    if args.describe:
        _describe(args.key)
        return 0
    if args.reset:
        _reset(file, args.key)
        return 0
    if not file.is_readable:
        # The defaults would pass for what the file says.
        file.check()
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


def _describe(key: str | None) -> None:
    prefix = f"{show_key(resolve(key)[0])}." if key else ""
    found = [each for each in describe_settings() if f"{each.key}.".startswith(prefix)]
    if not found:
        raise MuxdeskError(f"{key} holds entries of your own, which docs/reference.md describes.")
    for info in found:
        print(f"{info.key}: {info.shape.allowed}. Default: {_as_json(info.default)}\n  {info.help}")


def _reset(file: SettingsFile, key: str | None) -> None:
    if key is not None:
        file.unset(key)
    elif kept := file.reset():
        tell(f"The defaults apply, also for the model. Your settings are kept as {kept}.")


def _list(file: SettingsFile, prefix: str) -> None:
    for key, value in file.items():
        if key.startswith(prefix):
            # People paste this list into bug reports, and a header or a variable may hold a token.
            print(redact(f"{key} = {_as_json(value)}"))


def _as_json(value: object) -> str:
    return json.dumps(to_stored(value), ensure_ascii=False)
