import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st

from muxdesk.conversation.messages import Message
from muxdesk.conversation.parts import Attachment, Reasoning, ToolCall, ToolResult
from tests.support.sample_session import add_chain, new_session, say


def marked(hit):
    return hit.snippet[slice(*hit.span)]


@pytest.mark.parametrize(
    ("text", "query", "match"),
    [
        ("raised ValueError here", "error", "Error"),
        ("raised ValueError here", "  HERE   valueerr ", "ValueErr"),
        ("Ein Café in Köln", "cafe koln", "Café"),
        ("Cafe\u0301 decomposed", "café", "Café"),
        ("ΟΔΌΣ Ερμού", "οδος", "ΟΔΌΣ"),
        ("Привет, мир", "МИР", "мир"),
        ("ｆｕｌｌｗｉｄｔｈ", "full", "ｆｕｌｌ"),
        ("请修复数据库连接", "库", "库"),
        ("请修复数据库连接", "数据", "数据"),
        ("请修复数据库连接", "数据库连接", "数据库连接"),
        ("使用Python写", "用python", "用Python"),
        ("テストが失敗した", "失敗", "失敗"),
        ("데이터베이스를 고쳐", "이터", "이터"),
        ("ทดสอบภาษาไทย", "ภาษา", "ภาษา"),
        ("format then rm it", "rm", "rm"),
        ("written in C or R", "r", "R"),
        ("see src/main.py:12", "main.py:12", "main.py:12"),
        ("use C++ or --force", "c++", "C++"),
        ("call snake_case_name()", "case_na", "case_na"),
        ("ship it 🚀 today", "🚀", "🚀"),
        ('say NOT" AND (x*)', 'not" and (x*', 'NOT" AND (x*'),
        ("tests\n  are green", '"tests are green"', "tests are green"),
        ("before\0after \ud800tail", "tail", "tail"),
    ],
)
def test_a_query_finds_and_marks_its_match(store, text, query, match):
    session_id = add_chain(store, ["unlike", f"{'. ' * 80}{text}{' .' * 80}"], title="Title")
    (hit,) = store.search(query)
    assert (hit.session_id, hit.session_title, hit.depth) == (session_id, "Title", 1)
    assert marked(hit) == match
    assert len(hit.snippet) < 200


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("format", "rm"),
        ("alpha", "alpha beta"),
        ("green are tests", '"tests are green"'),
        ("数学的根据", "数据"),
        ("かき", "がき"),
        ("anything", "   "),
        ("anything", "*"),
        ("anything", "text:anything"),
    ],
)
def test_near_misses_are_not_hits(store, text, query):
    add_chain(store, [text])
    assert store.search(query) == []


def test_commands_results_and_attachments_are_searched_but_not_reasoning(store):
    session_id = new_session(store)
    say(store, session_id, [Attachment("notes.txt", "walrus")])
    call = ToolCall("1", "bash", '{"script": "cd x\\npytest \\u4e2d"}')
    say(
        store,
        session_id,
        [Reasoning("musing"), call, ToolCall("2", "bash", '{"cutoff')],
        "assistant",
    )
    say(store, session_id, [ToolResult("1", "bash", "3 failed")], "tool")
    found = {"walrus": [0], "notes": [0], '"x pytest 中"': [1], "cutoff": [1], "failed": [2]}
    for query, depths in (found | {"musing": [], "script": []}).items():
        assert [hit.depth for hit in store.search(query)] == depths, query


def test_the_users_hits_come_first_and_then_the_newest_within_the_limit_and_the_session(store):
    first, second = add_chain(store, ["needle"] * 3), add_chain(store, ["needle"] * 2)
    say(store, first, "needle")
    places = [(hit.session_id, hit.depth) for hit in store.search("needle", limit=3)]
    assert places == [(first, 3), (second, 0), (first, 2)]
    assert [hit.depth for hit in store.search("needle", session_id=first)] == [3, 2, 0, 1]
    assert store.search("needle", session_id=new_session(store)) == []


def test_what_was_said_ranks_above_any_number_of_newer_files(store):
    chat = add_chain(store, ["Where is the needle?", "The needle is here."])
    read = ToolResult("1", "file_read", "needle = 1")
    for role, parts in [("tool", (read,))] * 30 + [("user", (Attachment("a", "needle"),))]:
        head = store.message(chat, store.head_id(chat))
        store.append(chat, Message(role, parts, parent_id=head.id, depth=head.depth + 1))
    assert [hit.depth for hit in store.search("needle", limit=3)] == [0, 1, 32]


def test_the_end_of_a_huge_paste_is_found(store):
    add_chain(store, ["the same words again " * 20_000 + "needle"])
    assert marked(store.search("needle")[0]) == "needle"


@given(st.text(st.characters() | st.sampled_from("\"'*^:(){}+- \0\ud800“”ab中"), max_size=30))
@example('a" OR "b')
@example("NEAR(a b)")
def test_any_typed_text_is_a_valid_query_that_finds_itself(store, text):
    session_id = add_chain(store, [text])
    hits = store.search(text, session_id=session_id)
    assume(any(char.isalnum() for char in text))
    assert marked(hits[0])
