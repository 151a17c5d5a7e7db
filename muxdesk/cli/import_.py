"""`muxdesk import`."""

import argparse
from pathlib import Path

from muxdesk.cli.opening import opened_store
from muxdesk.storage.exchange.json_import import import_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a JSON export, or - for standard input")


def run(args: argparse.Namespace) -> int:
    with opened_store(to_write=True) as (store, home):
        print(import_json(store, home, Path("/dev/stdin" if args.file == "-" else args.file)).id)
    return 0
