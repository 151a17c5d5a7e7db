"""The rows of the chat list: pinned chats, then a group for each folder, then the archive."""

import os
from collections import Counter
from collections.abc import Collection, Iterable

from muxdesk.base.records import record
from muxdesk.conversation.sessions import SearchHit, Session

# Any other group's key is its folder, an absolute path.
PINNED, NO_FOLDER, ARCHIVED = "pinned", "none", "archived"
_LABELS = {PINNED: "Pinned", NO_FOLDER: "Chats", ARCHIVED: "Archived"}
# So that one busy folder does not push all the others out of sight.
SHOWN_PER_GROUP = 8
_MOST_TITLE_MATCHES = 20


@record
class GroupRow:
    key: str
    label: str
    collapsed: bool
    session_ids: tuple[str, ...]

    @property
    def folder(self) -> str | None:
        return None if self.key in _LABELS else self.key


@record
class ChatRow:
    session_id: str


@record
class MoreRow:
    key: str
    count: int


Row = GroupRow | ChatRow | MoreRow | SearchHit


def grouped_rows(
    sessions: Iterable[Session],
    collapsed: Collection[str] = (),
    unfolded: Collection[str] = (),
    always_shown: Collection[str] = (),
) -> list[Row]:
    """Groups and chats go by recent use. `unfolded` groups show all of their chats."""
    groups: dict[str, list[Session]] = {PINNED: []}
    for session in _newest_first(sessions):
        groups.setdefault(group_of(session), []).append(session)
    groups[ARCHIVED] = groups.pop(ARCHIVED, [])
    labels = _LABELS | _folder_labels([key for key in groups if key not in _LABELS])
    last = next((key for key in reversed(groups) if key != ARCHIVED), None)
    rows: list[Row] = []
    for key, members in groups.items():
        if members:
            rows.append(GroupRow(key, labels[key], key in collapsed, tuple(s.id for s in members)))
        if key in collapsed:
            continue
        whole = key in (PINNED, ARCHIVED, last) or key in unfolded
        shown = [
            ChatRow(session.id)
            for place, session in enumerate(members)
            if whole or place < SHOWN_PER_GROUP or session.unread or session.id in always_shown
        ]
        # "Show 1 more" would take the row that it saves.
        if (hidden := len(members) - len(shown)) > 1:
            rows += [*shown, MoreRow(key, hidden)]
        else:
            rows += [ChatRow(session.id) for session in members]
    return rows


def found_rows(sessions: Iterable[Session], query: str, hits: Iterable[SearchHit]) -> list[Row]:
    """Chats whose title holds every word, then the messages that were found."""
    words = query.casefold().replace('"', " ").split()
    titled = [s for s in sessions if words and all(w in s.title.casefold() for w in words)]
    return [*(ChatRow(s.id) for s in _newest_first(titled)[:_MOST_TITLE_MATCHES]), *hits]


def group_of(session: Session) -> str:
    if session.archived:
        return ARCHIVED
    return PINNED if session.pinned else session.project_folder or NO_FOLDER


def recent_folders(sessions: Iterable[Session]) -> list[str]:
    return list(
        dict.fromkeys(
            each.project_folder for each in _newest_first(sessions) if each.project_folder
        )
    )


def folder_name(folder: str) -> str:
    return os.path.basename(folder) or folder


def _newest_first(sessions: Iterable[Session]) -> list[Session]:
    return sorted(sessions, key=lambda session: session.recency, reverse=True)


def _folder_labels(folders: Collection[str]) -> dict[str, str]:
    """Folders of the same name also show their parent's."""
    uses = Counter(map(folder_name, folders))
    return {
        folder: "/".join(folder.split("/")[-2:]) if uses[name] > 1 else name
        for folder in folders
        for name in [folder_name(folder)]
    }
