from hypothesis import given
from hypothesis import strategies as st

from muxdesk.conversation.sessions import Session
from muxdesk.ui.sessions.rows import ChatRow, GroupRow, MoreRow, grouped_rows

sessions = st.lists(
    st.builds(
        Session,
        model=st.just("a:b"),
        folder=st.sampled_from([None, "/", "/code/app", "/play/app"]),
        pinned=st.sampled_from([False] * 5 + [True]),
        archived=st.sampled_from([False] * 5 + [True]),
        updated_at=st.floats(0, 1e9),
    ),
    max_size=60,
)


@given(sessions)
def test_every_chat_is_shown_once_or_counted(chats):
    rows = grouped_rows(chats)
    shown = [row.session_id for row in rows if isinstance(row, ChatRow)]
    counted = sum(row.count for row in rows if isinstance(row, MoreRow))
    assert len(set(shown)) + counted == len(shown) + counted == len(chats)
    assert all(row.count > 1 for row in rows if isinstance(row, MoreRow))


def test_groups_run_from_pinned_through_recent_folders_to_the_archive():
    chats = [
        Session("a:b", archived=True, updated_at=9),
        Session("a:b", folder="/code/app", updated_at=5),
        Session("a:b", updated_at=6),
        Session("a:b", folder="/play/app", updated_at=7),
        Session("a:b", folder="/code/app", pinned=True, updated_at=1),
    ]
    labels = [row.label for row in grouped_rows(chats) if isinstance(row, GroupRow)]
    assert labels == ["Pinned", "play/app", "Chats", "code/app", "Archived"]


def test_a_long_group_is_cut_short_but_never_hides_a_chat_in_use():
    chats = [Session("a:b", id=str(n), folder="/app", updated_at=99 - n) for n in range(20)]
    rows = grouped_rows([*chats, Session("a:b", updated_at=0)], in_use={"15"})
    assert rows[8:11] == [ChatRow("7"), ChatRow("15"), MoreRow("/app", 11)]


def test_one_more_chat_is_shown_in_place_of_a_row_that_says_so():
    chats = [Session("a:b", id=str(n), folder="/app", updated_at=99 - n) for n in range(9)]
    assert grouped_rows([*chats, Session("a:b", updated_at=0)])[9] == ChatRow("8")
