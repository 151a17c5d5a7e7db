"""`muxdesk export`."""

import argparse
import sys

from muxdesk.base.home import Home
from muxdesk.cli.console import complain
from muxdesk.cli.opening import opened_store
from muxdesk.storage.exchange.exporting import write_export
from muxdesk.storage.keys import KeyStore
from muxdesk.storage.settings.file import SettingsFile


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("session", metavar="SESSION", type=str.strip, help="a session's id")
    parser.add_argument(
        "--format",
        choices=("md", "json"),
        type=str.lower,
        default="md",
        help="md (the default) has the branch in view; json has all branches, usage and logs",
    )
    parser.add_argument(
        "--mask-secrets",
        action="store_true",
        help="mask keys and tokens in json too, which is otherwise lossless",
    )


def run(args: argparse.Namespace) -> int:
    with opened_store() as (store, home):
        if store.checkpointed(store.session(args.session).id):
            _recover(home, args.session)
        settings = SettingsFile(home).current
        keys = KeyStore()
        # Looking a key up makes it known to the masker.
        for provider in settings.providers:
            keys.get(provider)
        out, mask = sys.stdout.buffer, args.mask_secrets
        if write_export(store, home, args.session, out, args.format, settings, mask_secrets=mask):
            complain("This export holds keys or tokens. To share it, add --mask-secrets.")
    return 0


def _recover(home: Home, session_id: str) -> None:
    """Opening a session stores the reply or the calls that a crash left unfinished."""
    import asyncio

    from muxdesk.service.service import Service

    async def open_session() -> None:
        service = Service(home)
        try:
            await service.sessions.open(session_id)
        finally:
            await service.close()

    asyncio.run(open_session())
