import io
import json
import stat
import tracemalloc
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from muxdesk.base.errors import MuxdeskError
from muxdesk.storage.exchange.json_export import export_json
from muxdesk.storage.exchange.json_import import import_json
from muxdesk.storage.exchange.json_stream import JsonStream
from muxdesk.storage.exchange.markdown import export_markdown
from tests.support.sample_session import add_rich_session, everything_in, new_session, write_log

json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3)
    ),
    max_leaves=6,
)


def exported(store, home, session_id):
    export_json(store, home, session_id, out := io.BytesIO())
    return out.getvalue()


@pytest.fixture
def export(store, home):
    return exported(store, home, add_rich_session(store, home))


@pytest.fixture
def bring(other_store, other_home, tmp_path):
    """Imports bytes or plain data into the other home, and checks that a refusal leaves nothing."""

    def run(content):
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        (tmp_path / "in.json").write_bytes(data)
        before = other_store.sessions(), set(other_home.logs.iterdir())
        try:
            return import_json(other_store, other_home, tmp_path / "in.json")
        except MuxdeskError:
            assert (other_store.sessions(), set(other_home.logs.iterdir())) == before
            raise

    return run


def changed(export, path, value):
    document = inner = json.loads(export)
    for step in path[:-1]:
        inner = inner[step]
    inner[path[-1]] = value
    return document


def paths_in(value, path=()):
    if isinstance(value, dict | list):
        for step in value if isinstance(value, dict) else range(len(value)):
            yield (*path, step)
            yield from paths_in(value[step], (*path, step))


@pytest.mark.parametrize(
    "resave",
    [
        lambda data: data,
        lambda data: b"\xef\xbb\xbf \r\n" + data.replace(b"\n", b"\r\n"),
        lambda data: data.decode().encode("utf-16"),
        lambda data: data.decode().encode("utf-16-be"),
        lambda data: json.dumps(json.loads(data), sort_keys=True, indent="\t").encode(),
    ],
)
def test_an_export_comes_back_whole_however_it_was_saved(
    export, bring, store, home, other_store, other_home, resave
):
    session = bring(resave(export))
    assert everything_in(other_store, other_home, session.id) == everything_in(
        store, home, "ses_rich"
    )
    assert exported(other_store, other_home, session.id) == export
    assert other_store.search("road not taken")
    assert stat.S_IMODE(other_home.find_log("log_text").stat().st_mode) == 0o600


def test_an_export_in_a_legacy_encoding_is_refused_with_the_cause(export, bring):
    with pytest.raises(MuxdeskError, match="Save it as UTF-8"):
        bring(json.dumps(json.loads(export)).replace("\\u00e9", "é").encode("latin-1"))


def test_a_second_import_gets_a_new_id_and_leaves_the_first_alone(export, bring, other_store):
    first, second = bring(export), bring(export)
    assert second == replace(first, id=second.id) != first
    assert other_store.branch(first.id) == other_store.branch(second.id)


@pytest.mark.parametrize("session_id", ["../escaped", "piped", ""])
def test_an_import_grants_itself_nothing(export, bring, other_home, session_id):
    document = json.loads(export)
    document["session"] |= {
        "id": session_id,
        "access": "full",
        "mcp_servers": ["git"],
        "folder": ".",
    }
    session = bring(document)
    assert (session.access, session.mcp_servers, session.folder) == ("ask", (), None)
    assert session.id.startswith("ses_")
    assert [each.name for each in other_home.logs.iterdir()] == [session.id]


def test_messages_may_come_in_any_order(export, bring, store, other_store):
    backwards = json.loads(export)["messages"][::-1]
    session = bring(changed(export, ["messages"], [each | {"depth": 0} for each in backwards]))
    assert other_store.branch(session.id) == store.branch("ses_rich")


@pytest.mark.parametrize(
    ("path", "value", "named"),
    [
        (["format"], "other", "not a muxdesk export"),
        (["version"], 2, "upgrade"),
        (["session", "head_id"], "msg_gone", "head_id"),
        (["session", "thinking"], "loud", "bad thinking"),
        (["session", "updated_at"], 1.79e12, "seconds since 1970"),
        (["messages", 1, "id"], "../up", "Message 2 has the id"),
        (["messages", 9, "id"], "msg_8", "Two messages"),
        (["messages", 0, "parent_id"], "msg_3", "descends from it"),
        (["messages", 0, "role"], "tool", "cannot hold"),
        (["messages", 0, "parts", 0, "kind"], "video", "no known kind"),
        (["messages", 0, "parts", 1, "data"], "not base64!", "not Base64"),
        (["messages", 1, "usage", "cost"], float("nan"), "not a usable number"),
        (["messages", 1, "parts", 0, "metadata", "x"], json.loads("[" * 40 + "]" * 40), "nested"),
        (["messages", 2, "parts", 0, "log_id"], "/etc/passwd", "log has the id"),
        (["messages", 5, "compaction", "first_kept_id"], "msg_8", "not before it"),
        (["usage", 0, "saved_tokens"], 10**30, "too large"),
        (["logs", 2, "log_id"], "../../settings", "has the id"),
        (["logs", 2, "offset"], 5, "missing, repeated or out of order"),
    ],
)
def test_a_wrong_value_is_named_and_nothing_is_imported(export, bring, path, value, named):
    with pytest.raises(MuxdeskError, match=named):
        bring(changed(export, path, value))


@pytest.mark.parametrize("data", [b"", b"# Notes", b"[]", b'{"messages": [{"role": "user"}]}'])
def test_other_files_are_told_apart(bring, data):
    with pytest.raises(MuxdeskError, match="not a muxdesk export"):
        bring(data)


@pytest.mark.parametrize("limit", ["MESSAGES", "LOGS", "RECORD_CHARS", "MESSAGE_CHARS"])
def test_each_limit_is_stated(export, bring, monkeypatch, limit):
    monkeypatch.setattr(f"muxdesk.storage.exchange.json_import.MAX_{limit}", 2)
    with pytest.raises(MuxdeskError, match="over the limit of"):
        bring(export)


def test_a_full_disk_takes_the_logs_back_too(export, bring, other_store):
    with other_store._database.reading() as db:
        db.execute("PRAGMA max_page_count = 1")
    with pytest.raises(MuxdeskError, match="disk is full"):
        bring(changed(export, ["messages", 0, "parts", 0, "text"], "large " * 9000))


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (b'"version": 1,', b'"version": 1', "Line 4: unexpected symbol"),
        (b'"version": 1', b'"version": -1e999', "Line 3: that is not a usable number"),
        (b'"version": 1', b'"version": ' + b"[" * 5000, "Line 3: it is nested too deeply"),
        (b'"version"', b'"ver\\qsion"', "Line 3: invalid .escape"),
        (b'"usage": [', b'"usage": 1, "x": [', "Line 5: expected a list"),
        (b"\n]\n}\n", b"\n]\n}\nmore\n", "additional data"),
    ],
    ids=range(6),
)
def test_broken_json_is_named_with_its_line(export, bring, old, new, said):
    with pytest.raises(MuxdeskError, match=said):
        bring(export.replace(old, new, 1))


@pytest.mark.parametrize("line_end", [b"\n", b""], ids=["as written", "on one line"])
def test_a_big_log_passes_in_flat_memory(
    store, home, other_store, other_home, tmp_path, export, line_end
):
    session_id = new_session(store)
    data = "naïve 中文 🙂\n".encode() * 1_000_000 + b"\xff\xe4\xb8" + bytes(300_000)
    write_log(home, session_id, "log_big", data)
    tracemalloc.start()
    try:
        with (tmp_path / "big.json").open("wb") as out:
            export_json(store, home, session_id, out)
        with (tmp_path / "big.json").open("rb") as lines, (tmp_path / "in.json").open("wb") as out:
            out.writelines(line.replace(b"\n", line_end) for line in lines)
        import_json(other_store, other_home, tmp_path / "in.json")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert other_home.find_log("log_big").read_bytes() == data
    assert peak < len(data) / 2


@settings(max_examples=80)
@given(st.data())
def test_any_changed_value_is_refused_clearly_or_gives_a_usable_session(
    export, bring, other_store, other_home, data
):
    path = data.draw(st.sampled_from(list(paths_in(json.loads(export)))))
    try:
        session = bring(changed(export, path, data.draw(json_values)))
    except MuxdeskError as refusal:
        assert "\n" not in str(refusal)
    else:
        assert export_markdown(other_store, session.id).encode()
        assert bring(exported(other_store, other_home, session.id)).title == session.title


@given(st.data())
def test_a_file_that_is_cut_off_anywhere_is_refused(export, bring, data):
    with pytest.raises(MuxdeskError):
        bring(export[: data.draw(st.integers(0, len(export.rstrip()) - 1))])


@given(st.lists(json_values), st.integers(1, 9))
def test_the_stream_reads_what_json_reads_wherever_its_buffer_ends(monkeypatch, values, chars):
    monkeypatch.setattr("muxdesk.storage.exchange.json_stream._READ_CHARS", chars)
    text = json.dumps({"items": values}, indent=1).replace("Infinity", "1e300")
    stream = JsonStream(io.StringIO(text), 10_000)
    assert stream.first_character() == "{"
    assert {name: list(stream.items()) for name in stream.names()} == json.loads(text)
