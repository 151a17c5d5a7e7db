"""Opens a web page where the user is, which need not be where the service runs."""

import threading
from collections.abc import Callable
from contextvars import ContextVar


def open_here(url: str) -> None:
    import webbrowser

    # Some browsers return only when they are closed.
    threading.Thread(target=webbrowser.open, args=(url,), name="browser", daemon=True).start()


# Set for the calls of a client that has its own browser, and so for all work that they start.
page_opener: ContextVar[Callable[[str], None]] = ContextVar("page_opener", default=open_here)


async def open_in_browser(url: str) -> None:
    page_opener.get()(url)
