"""The context menu: everything that can be done with a message, a link or the selection."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMenu

from muxdesk.conversation.sessions import Entry
from muxdesk.protocol.file_lines import linked_file
from muxdesk.ui.markdown.inline import can_open
from muxdesk.ui.transcript.copying import Copier
from muxdesk.ui.transcript.rows.call_summary import log_ids
from muxdesk.ui.transcript.rows.pieces import branch_stepper
from muxdesk.ui.transcript.surface import Surface
from muxdesk.ui.transcript.viewport import Placed

_Choices = list[tuple[str, Callable[[], object]]]


def build_menu(
    surface: Surface,
    copier: Copier,
    find: Callable[[], object],
    depth: int | None,
    under: Placed | None = None,
    link: str | None = None,
) -> QMenu:
    actions, selection = surface.flow.actions, surface.overlay.selection
    entry = None if depth is None else surface.state.branch.entries.get(depth)
    message = None if depth is None else surface.flow.message(depth)
    links: _Choices = []
    if link is not None and (place := linked_file(link)):
        links.append(("View file", partial(actions.follow, link)))
        links.append(("Open in editor", partial(actions.edit_file, place)))
    elif link is not None:
        links += [("Open link", partial(actions.follow, link))] if can_open(link) else []
        links.append(("Copy link address", partial(actions.copy, link)))
    copies: _Choices = [("Copy", copier.copy)] if selection and not selection.empty else []
    if under is not None and (source := under.block.code):
        copies.append(("Copy code", partial(actions.copy, "\n".join(source))))
    if message is not None and message.text:
        copies.append(("Copy message", partial(actions.copy, message.text)))
    general: _Choices = [("Select all", copier.select_all)]
    general.append(("Find…" if actions.beside else "Find in chat…", find))
    menu = QMenu(surface)
    menu.setAccessibleName("Message actions")
    menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    for group in (links, copies, _for_message(surface, entry) if entry else [], general):
        for label, action in group:
            menu.addAction(label).triggered.connect(lambda _=False, action=action: action())
        menu.addSeparator()
    return menu


def _for_message(surface: Surface, entry: Entry) -> _Choices:
    actions, state, message = surface.flow.actions, surface.state, entry.message
    choices: _Choices = []
    if message.role == "user":
        choices.append(("Edit and resend", partial(actions.edit, message)))
    elif message.role == "assistant":
        results = state.branch.results_of(message.depth) or []
        logs = {log_id: result for result in results for log_id in log_ids(result)}
        for log_id, result in logs.items():
            label = "Open full log" if len(logs) == 1 else f"Open full log {log_id}"
            choices.append((label, partial(actions.log_requested.emit, log_id, result)))
        choices.append(("Regenerate", partial(actions.regenerate, message)))
        choices.append(("Regenerate with…", partial(actions.regenerate_with, message)))
    elif message.role == "compaction" and state.summaries.get(message.id) is not None:
        choices.append(("Edit summary", partial(actions.edit_summary, message)))
        choices.append(("Undo compaction", partial(actions.undo_compaction, message)))
    choices += [(item.name, item.action) for item in branch_stepper(actions, entry) if item.action]
    return [*choices, ("Fork from here", partial(actions.fork, message))]
