"""`muxdesk trust`."""

import argparse
import os
from pathlib import Path

from muxdesk.base import sandbox_writes
from muxdesk.base.errors import MuxdeskError
from muxdesk.shell.folder_reading import project_root


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", default=".", help="default: the current one")
    parser.add_argument("--host", help="the folder is on this machine, over SSH")
    parser.epilog = "It holds for the project's files as they are now, so check them first."


def run(args: argparse.Namespace) -> int:
    if args.host is not None:
        from muxdesk.cli.on_host import run_on_host

        return run_on_host(args)
    if not os.path.isdir(args.folder):
        raise MuxdeskError(f"{args.folder} is not a folder.")
    root = project_root(Path(args.folder).resolve())
    sandbox_writes.trust(root)
    if above := sandbox_writes.exposed_folders(root):
        raise MuxdeskError(f"A sandboxed chat has worked in all of {above[0]}. Name that folder.")
    print(f"The environment of {root} may now use what sandboxed chats wrote there.")
    return 0
