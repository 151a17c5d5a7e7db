"""The one path that every tool's output takes to the model."""

import asyncio
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from muxdesk.conversation.messages import Message
from muxdesk.conversation.outputs import Filtered
from muxdesk.conversation.usage import Usage
from muxdesk.storage.settings import Settings
from muxdesk.system1.output import Output

if TYPE_CHECKING:
    from muxdesk.providers.gateway import Gateway
    from muxdesk.system1.local import LocalFilter


class OutputFilter:
    def __init__(
        self, gateway: "Gateway", bill_stopped: Callable[[str, Usage], None] = lambda *_: None
    ) -> None:
        """A stopped System 1 call leaves no record, so `bill_stopped` gets its model and cost."""
        self._gateway, self._bill_stopped = gateway, bill_stopped

    async def filter(
        self,
        output: Output,
        *,
        settings: Settings,
        session_model: str,
        branch: Sequence[Message] = (),
        share: float = 1.0,
    ) -> Filtered:
        """`share` scales the budgets when one result holds several outputs.

        Raises MuxdeskError only if the log cannot be read.
        """
        started = time.monotonic()
        abandoned = threading.Event()
        try:
            look = partial(_first_look, output, settings, share, abandoned)
            local, result = look() if output.is_tiny else await asyncio.to_thread(look)
            if result is None and settings.experiments.system1:
                from muxdesk.system1.side_model import SideModel

                model = SideModel(self._gateway, settings.system1, session_model)
                try:
                    result = await model.filter(local, output, branch)
                except asyncio.CancelledError:
                    if model.usage:
                        self._bill_stopped(model.model, model.usage)
                    raise
            result = result or await asyncio.to_thread(local.without_system1)
        finally:
            abandoned.set()
        return replace(result, record=replace(result.record, seconds=time.monotonic() - started))


def _first_look(
    output: Output, settings: Settings, share: float, abandoned: threading.Event
) -> "tuple[LocalFilter, Filtered | None]":
    # The ranker compiles its patterns on import, which start-up should not wait for.
    from muxdesk.system1.local import LocalFilter

    local = LocalFilter(output, settings, share, abandoned)
    return local, local.exempt()
