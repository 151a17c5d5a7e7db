"""Opens the store for a subcommand that needs no more than that."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from muxdesk.base.home import Home
from muxdesk.cli.console import pass_on
from muxdesk.storage.store import Store


@contextmanager
def opened_store(*, to_write: bool = False) -> Iterator[tuple[Store, Home]]:
    """Only a command that writes sets a damaged database aside."""
    home = Home.from_environment()
    with closing(Store(home, repair=to_write)) as store:
        pass_on(store.notices)
        yield store, home
