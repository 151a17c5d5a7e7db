"""The rows of the chat list: pinned chats, then a group for each folder, then the archive."""

import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import field
from operator import attrgetter

from muxdesk.base.records import record
from muxdesk.conversation.sessions import SearchHit, Session
from muxdesk.protocol.routing import bare, host_of

# Any other group's key is its folder, an absolute path.
PINNED, NO_FOLDER, ARCHIVED = "pinned", "none", "archived"
_LABELS = {PINNED: "Pinned", NO_FOLDER: "Chats", ARCHIVED: "Archived"}
# So that one busy folder does not push all the others out of sight.
SHOWN_PER_GROUP = 8
_MOST_TITLE_MATCHES = 20
_DAY = 86_400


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
    # How many chats it is a sub-agent below.
    depth: int = field(default=0, compare=False)
    # It has a second line.
    in_worktree: bool = field(default=False, compare=False)


@record
class MoreRow:
    key: str
    count: int


Row = GroupRow | ChatRow | MoreRow | SearchHit


class Places(dict[str, float]):
    """What rows are sorted by. A chat keeps its place, unless it is taken up again after a day."""

    def __call__(self, session: Session) -> float:
        place = self.setdefault(session.id, session.recency)
        if session.outcome == "running" and session.recency > place + _DAY:
            place = self[session.id] = session.recency
        return place


def grouped_rows(
    sessions: Iterable[Session],
    collapsed: Collection[str] = (),
    unfolded: Collection[str] = (),
    in_use: Collection[str] = (),
    never_folded: Callable[[Session], object] = attrgetter("unread"),
    place_of: Callable[[Session], float] = attrgetter("recency"),
) -> list[Row]:
    """`unfolded` groups show all of their chats, and the others those that were used last."""
    groups: dict[str, list[Session]] = {PINNED: []}
    by_id = {session.id: session for session in sorted(sessions, key=place_of, reverse=True)}
    children: dict[str, list[Session]] = {}
    for session in by_id.values():
        if session.parent_id in by_id:
            children.setdefault(session.parent_id, []).append(session)
        else:
            groups.setdefault(group_of(session), []).append(session)
    in_use = {each for one in in_use for each in _with_ancestors(one, by_id)}

    def with_children(session_id: str, depth: int = 0) -> Iterator[ChatRow]:
        """Sub-agents show only below a chat that is in use, or the list would fill with them."""
        yield ChatRow(session_id, depth, has_own_worktree(by_id[session_id], by_id))
        if session_id in in_use:
            for child in sorted(children.get(session_id, ()), key=lambda each: each.created_at):
                yield from with_children(child.id, depth + 1)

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
        kept = in_use | {session.id for session in _newest_first(members)[:SHOWN_PER_GROUP]}
        shown = [each for each in members if whole or each.id in kept or never_folded(each)]
        # "Show 1 more" would take the row that it saves.
        hidden = len(members) - len(shown)
        rows += [row for s in (shown if hidden > 1 else members) for row in with_children(s.id)]
        if hidden > 1:
            rows.append(MoreRow(key, hidden))
    return rows


def has_own_worktree(session: Session, by_id: Mapping[str, Session]) -> bool:
    """One that the list describes: a sub-agent's row does not repeat its parent's."""
    if not session.project or session.archived:
        return False
    parent = by_id.get(session.parent_id or "")
    return parent is None or parent.folder != session.folder


def _with_ancestors(session_id: str | None, by_id: Mapping[str, Session]) -> Iterator[str]:
    # A host could claim that a chat is its own ancestor.
    seen = set()
    while session_id is not None and session_id in by_id and session_id not in seen:
        seen.add(session_id)
        yield session_id
        session_id = by_id[session_id].parent_id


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
    return os.path.basename(folder) or bare(folder)


def folder_label(folder: str) -> str:
    return folder_name(folder) + (f" on {host}" if (host := host_of(folder)) else "")


def _newest_first(sessions: Iterable[Session]) -> list[Session]:
    return sorted(sessions, key=lambda session: session.recency, reverse=True)


def _folder_labels(folders: Collection[str]) -> dict[str, str]:
    """Folders of the same name also show their parent's."""
    uses = Counter(map(folder_label, folders))
    return {
        folder: "/".join(bare(folder).split("/")[-2:])
        if uses[folder_label(folder)] > 1
        else folder_name(folder)
        for folder in folders
    }
