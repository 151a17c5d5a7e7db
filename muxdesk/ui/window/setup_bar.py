"""The line under the composer: where the next message works, and what it may do there."""

from PySide6.QtCore import QEvent, Signal
from PySide6.QtWidgets import QSizePolicy, QWidget

from muxdesk.ui.chats import Chats
from muxdesk.ui.git.branch_chip import BranchChip
from muxdesk.ui.widgets.layout import STRETCH, row
from muxdesk.ui.window.access import AccessChip
from muxdesk.ui.window.folder import FolderChip
from muxdesk.ui.window.instructions import InstructionsChip
from muxdesk.ui.window.tool_choice import ToolsChip

_GAP = 2


class SetupBar(QWidget):
    settings_requested = Signal(str)

    def __init__(self, chats: Chats) -> None:
        super().__init__()
        self.access = AccessChip(chats)
        self.folder = FolderChip(chats)
        self.branch = BranchChip(chats)
        self.instructions = InstructionsChip(chats)
        self.tools = ToolsChip(chats)
        left, right = (self.access, self.folder, self.branch), (self.instructions, self.tools)
        self.setLayout(row(*left, STRETCH, *right, spacing=_GAP))
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.instructions.settings_requested.connect(self.settings_requested)
        self.tools.settings_requested.connect(self.settings_requested)

    def event(self, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Resize, QEvent.Type.LayoutRequest):
            self._fit()
        return super().event(event)

    def _fit(self) -> None:
        """Where room is short, the least important chips keep only their icon."""
        shrinking = (self.instructions, self.tools, self.folder)
        shown = [chip for chip in (*shrinking, self.branch, self.access) if not chip.isHidden()]
        excess = sum(chip.width_for(compact=False) + _GAP for chip in shown) - self.width()
        for chip in shrinking:
            chip.set_compact(excess > 0)
            if chip in shown:
                excess -= chip.width_for(compact=False) - chip.width_for(compact=True)
