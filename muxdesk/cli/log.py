"""`muxdesk log`."""

import argparse
import shutil
import sys

from muxdesk.base.home import Home


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", type=str.strip, help="a log's id, as log_3f9a1c07b2e4")


def run(args: argparse.Namespace) -> int:
    # Decoded output has a second log. The first has the bytes as they were written.
    written, _, _ = args.id.partition("-text")
    with Home.from_environment().find_log(written).open("rb") as log:
        shutil.copyfileobj(log, sys.stdout.buffer)
    return 0
