"""Small chats in the formats of other programs, today's and older ones."""

import base64
import json
import sqlite3
import struct
import zipfile
import zlib
from contextlib import closing

TIME = "2026-03-01T10:00:00Z"
SECONDS = 1772359200


def _png():
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 1, 1, 8, 0, 0, 0, 0))
    return (
        b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(b"\0\0")) + chunk(b"IEND", b"")
    )


PNG = _png()
PNG_64 = base64.b64encode(PNG).decode()
PNG_URL = f"data:image/png;base64,{PNG_64}"


def write_lines(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        file.writelines(json.dumps(each) + "\n" for each in records)
    return path


def write_json(path, value):
    return write_lines(path, [value])


def text(words):
    return {"type": "text", "text": words}


def use(call_id, name, **arguments):
    return {"type": "tool_use", "id": call_id, "name": name, "input": arguments}


def image(data=PNG_64):
    return {"type": "image", "source": {"type": "base64", "data": data}}


class Claude:
    """Each record follows the one before it, unless it names its parent."""

    def __init__(self, key="chat", cwd="/nowhere/app", **always):
        self.records, self.last, self._count = [], None, 0
        self._always = {"sessionId": key, "cwd": cwd, "timestamp": TIME, **always}

    def add(self, kind, **fields):
        self._count += 1
        uuid = f"{self._always.get('agentId', 'main')}-{self._count}"
        self.records.append(
            {"parentUuid": self.last, "type": kind, "uuid": uuid, **self._always, **fields}
        )
        self.last = uuid
        return uuid

    def user(self, content, **fields):
        return self.add("user", message={"role": "user", "content": content}, **fields)

    def reply(self, *blocks):
        usage = {"input_tokens": 10, "cache_read_input_tokens": 1000, "output_tokens": 20}
        message = {"id": f"msg_{self._count}", "model": "claude-opus-5-5", "usage": usage}
        return [self.add("assistant", message={**message, "content": [each]}) for each in blocks]

    def result(self, call_id, content, is_error=False, **fields):
        block = {"type": "tool_result", "tool_use_id": call_id, "content": content}
        return self.user([{**block, "is_error": is_error}], **fields)

    def command(self, script, output):
        self.reply(use(call_id := f"toolu_{self._count}", "Bash", command=script))
        self.result(call_id, output)


def claude_chat(folder, secret="", cwd="/nowhere/app"):
    chat, path = Claude(cwd=cwd), folder / "chat.jsonl"
    chat.user([text("<system-reminder>Rules</system-reminder>"), text("Fix the build"), image()])
    chat.add("attachment", attachment={"type": "date"})
    thought = {"type": "thinking", "thinking": "Foreign thought", "signature": "abc"}
    calls = (
        use("a", "Bash", command=f"make {secret}", timeout=1500),
        use("b", "Read", file_path="x"),
    )
    *_, first, second = chat.reply(thought, text("Looking."), *calls)
    chat.result("a", f"Exit code 2\nundefined walrus {secret}", True, parentUuid=first)
    chat.result("b", [image()], parentUuid=second)
    chat.reply(use("c", "Edit", file_path="/app/x.c", old_string="a", new_string="b"))
    hunk = {"oldStart": 1, "oldLines": 1, "newStart": 1, "newLines": 1, "lines": ["-a", "+b"]}
    chat.result("c", "Done", toolUseResult={"filePath": "/app/x.c", "structuredPatch": [hunk]})
    chat.reply(use("d", "Agent", description="Count", prompt="Count lines"))
    chat.result("d", [text("Two")], toolUseResult={"agentId": "one"})
    (fixed,) = chat.reply(text("Fixed."))
    chat.user("First try")
    chat.reply(text("First branch"))
    chat.user(f"Second try {secret}", parentUuid=fixed)
    chat.reply(text("Second branch"))
    chat.user("<command-name>/cost</command-name>")
    chat.records += [
        {"type": "api-request-blob", "message": {"role": "user", "content": "Fix the build"}},
        {"type": "hologram"},
        {"type": "custom-title", "customTitle": "The build"},
        {"type": "cost-state", "totalCostUSD": 12.5},
    ]
    child = Claude(isSidechain=True, agentId="one")
    child.user("Count lines")
    child.reply(text("Two"))
    write_lines(folder / "chat/subagents/agent-one.jsonl", child.records)
    return write_lines(path, chat.records)


def old_claude_chat(folder, secret=""):
    chat, child = Claude("old"), Claude("old", isSidechain=True, agentId="side")
    chat.user("Forgotten words")
    chat.reply(use("t", "Task", description="Count", prompt="Count lines"))
    child.user("Count lines")
    child.reply(text("Two"))
    chat.records += child.records
    chat.result("t", "Two")
    (kept,) = chat.reply(text("Kept words"))
    facts = {"preTokens": 900, "preservedMessages": {"uuids": [kept]}}
    boundary = {"subtype": "compact_boundary", "compactMetadata": facts}
    chat.add("system", parentUuid=None, logicalParentUuid=kept, **boundary)
    chat.user(f"What happened {secret}", isCompactSummary=True)
    chat.user("Go on")
    chat.result("lost", "A result without a call")
    chat.reply(use("open", "Bash", command="sleep 9"))
    summaries = (("Counting", kept), ("Of another chat", "elsewhere"))
    titles = [{"type": "summary", "summary": each, "leafUuid": leaf} for each, leaf in summaries]
    return write_lines(folder / "old.jsonl", titles + chat.records)


def said(role, words):
    return {"type": "message", "role": role, "content": [{"type": "input_text", "text": words}]}


def _item(payload):
    return "response_item", payload


def _event(kind, **fields):
    return "event_msg", {"type": kind, **fields}


def _done(kind, item_id, **fields):
    return _event("item_completed", item={"type": kind, "id": item_id, **fields})


def _output(call_id, output):
    return {"type": "function_call_output", "call_id": call_id, "output": output}


def _function(call_id, name, **arguments):
    call = {"type": "function_call", "call_id": call_id, "name": name}
    return {**call, "arguments": json.dumps(arguments)}


def rollout(folder, key, lines, **meta):
    first = ("session_meta", {"id": key, "cwd": "/nowhere/app", **meta})
    lines = [first, ("turn_context", {"model": "gpt-6-luna"}), *lines]
    records = (
        {"timestamp": TIME, "ordinal": number, "type": kind, "payload": payload}
        for number, (kind, payload) in enumerate(lines)
    )
    return write_lines(folder / f"sessions/2026/03/01/rollout-2026-{key}.jsonl", records)


_THOUGHT = {"type": "reasoning", "summary": [text("Foreign thought")], "encrypted_content": "abc"}
_USED = {"input_tokens": 1000, "cached_input_tokens": 900, "output_tokens": 20}


def codex_chat(folder, secret=""):
    script = {"type": "custom_tool_call", "call_id": "js", "name": "exec", "input": "tools.x()"}
    ran = {"command": ["/bin/bash", "-lc", "make"], "exit_code": 2, "status": "failed"}
    write_json(folder / "session_index.jsonl", {"id": "main", "thread_name": "The build"})
    task = _item({"type": "agent_message", "content": []})
    rollout(folder, "child", [task, _item(said("assistant", "Two"))], parent_thread_id="main")
    lines = [
        _item(said("developer", "Rules")),
        _item(said("user", "<environment_context>x</environment_context>")),
        _item(said("user", "Fix the build")),
        _done("UserMessage", "u", content=[text("Fix the build"), {"image_url": PNG_URL}]),
        *(_item(_THOUGHT), _item(script), ("token_usage_record", {"usage": _USED})),
        _done("CommandExecution", "e1", aggregated_output=f"undefined walrus {secret}", **ran),
        _done("FileChange", "e2", changes={"/app/x.c": {"type": "add", "content": "b\n"}}),
        _item(_output("js", "Script completed\n")),
        _item(_function("s", "spawn_agent", task_name="Count", message="Count lines")),
        _done("SubAgentActivity", "s", agent_thread_id="child"),
        *(_item(_output("s", "{}")), _item(said("assistant", "Fixed.")), ("hologram", {})),
    ]
    return rollout(folder, "main", lines)


def _old_items(secret):
    output = json.dumps({"output": f"undefined walrus {secret}", "metadata": {"exit_code": 2}})
    action = {"type": "exec", "command": ["ls", "-l"], "env": None}
    return [
        *(_THOUGHT, _function("a", "shell", command=["bash", "-lc", "make"]), _output("a", output)),
        {"type": "local_shell_call", "call_id": "b", "action": action},
        *(
            _output("b", "Exit code: 0\nWall time: 1 seconds\nOutput:\nx.c"),
            said("assistant", "Fixed."),
        ),
    ]


def old_codex_chat(folder, secret=""):
    def asked(words):
        return _item(said("user", words)), _event("user_message", message=words)

    count = _event("token_count", info={"total_token_usage": _USED, "last_token_usage": _USED})
    lines = [*asked("Fix the build"), count, count, *map(_item, _old_items(secret))]
    lines += [*asked("A mistake"), _event("thread_rolled_back", num_turns=1), *asked("Thanks")]
    return rollout(folder, "old", lines)


def oldest_codex_chat(folder, secret=""):
    first = {"id": "0" * 36, "timestamp": TIME, "instructions": None}
    context = said("user", "<environment_context>\n<cwd>/nowhere/app</cwd>\n</environment_context>")
    lines = [first, {"record_type": "state"}, context, said("user", "Fix the build")]
    return write_lines(folder / "sessions/rollout-oldest.jsonl", lines + _old_items(secret))


def _opencode(secret):
    def message(role, *parts, **more):
        tokens = {"input": 10, "output": 20, "reasoning": 0, "cache": {"read": 1000, "write": 0}}
        facts = {"providerID": "anthropic", "modelID": "claude-opus-5-5", "tokens": tokens}
        info = {"role": role, "time": {"created": SECONDS * 1000}, "cost": 0.5, **facts, **more}
        return {"info": info, "parts": parts}

    def tool(name, given, output, **facts):
        state = {"status": "completed", "input": given, "output": output, "metadata": facts}
        return {"type": "tool", "tool": name, "callID": name, "state": state}

    main = [
        message("user", text("Forgotten words")),
        message("user", {"type": "compaction"}),
        message("assistant", text("What happened"), summary=True),
        message(
            "user", text("Fix the build"), {"type": "file", "mime": "image/png", "url": PNG_URL}
        ),
        message(
            "assistant",
            {"type": "reasoning", "text": "Foreign thought"},
            tool("bash", {"command": "make"}, f"undefined walrus {secret}", exit=2),
            tool("task", {"prompt": "Count lines"}, "Two", sessionId="ses_child"),
        ),
        message("assistant", text("Fixed.")),
    ]
    child = [message("user", text("Count lines")), message("assistant", text("Two"))]
    for key, parent, messages in (("ses_main", None, main), ("ses_child", "ses_main", child)):
        for number, each in enumerate(messages):
            each["info"]["id"] = f"msg_{key}_{number}"
        times = {"created": SECONDS * 1000, "updated": SECONDS * 1000}
        info = {"id": key, "parentID": parent, "directory": "/nowhere/app", "title": "The build"}
        yield {"info": {**info, "time": times}, "messages": messages}


def opencode_export(folder, secret=""):
    return write_json(folder / "export.json", next(_opencode(secret)))


def opencode_folders(folder, secret=""):
    for chat in _opencode(secret):
        key, root = chat["info"]["id"], folder / "storage"
        write_json(root / f"session/project/{key}.json", chat["info"])
        for message in chat["messages"]:
            write_json(root / f"message/{key}/{message['info']['id']}.json", message["info"])
            for number, part in enumerate(message["parts"]):
                write_json(root / f"part/{message['info']['id']}/prt_{number}.json", part)
    return root / "session/project/ses_main.json"


def opencode_database(folder, secret=""):
    folder.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path := folder / "opencode.db")) as db, db:
        db.executescript(
            """PRAGMA journal_mode = WAL;
            CREATE TABLE session
                (id, parent_id, directory, title, time_created, time_updated, revert);
            CREATE TABLE message (id, session_id, time_created, data);
            CREATE TABLE part (id, message_id, data);
            CREATE TABLE account (token);"""
        )
        for chat in _opencode(secret):
            *facts, times = chat["info"].values()
            db.execute("INSERT INTO session VALUES (?,?,?,?,?,?,NULL)", (*facts, *times.values()))
            for message in chat["messages"]:
                key, data = message["info"]["id"], json.dumps(message["info"])
                db.execute("INSERT INTO message VALUES (?, ?, 0, ?)", (key, facts[0], data))
                parts = ((at, key, json.dumps(each)) for at, each in enumerate(message["parts"]))
                db.executemany("INSERT INTO part VALUES (?, ?, ?)", parts)
    return path


def archive(path, members):
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
        for name, data in members.items():
            file.writestr(name, data if isinstance(data, bytes) else json.dumps(data))
    return path


def chatgpt_archive(folder, secret=""):
    def node(parent, role, kind, recipient="all", **content):
        message = {"author": {"role": role}, "recipient": recipient, "create_time": None}
        return {
            "parent": parent,
            "message": {**message, "content": {"content_type": kind, **content}},
        }

    picture = {"content_type": "image_asset_pointer", "asset_pointer": "sediment://file_1"}
    mapping = {
        "last": node("out", "assistant", "text", parts=["Fixed.\ue200cite\ue202turn0\ue201"]),
        "root": {"parent": None, "message": None},
        "hidden": node("root", "user", "user_editable_context"),
        "ask": node("hidden", "user", "multimodal_text", parts=["Fix the build", picture]),
        "think": node("ask", "assistant", "thoughts", thoughts=[{"content": "Foreign thought"}]),
        "run": node("think", "assistant", "code", "python", text="make()"),
        "out": node("run", "tool", "execution_output", text=f"undefined walrus {secret}"),
        "other": node("ask", "assistant", "text", parts=["Another branch"]),
    }
    chat = {"id": "one", "title": "The build", "create_time": SECONDS, "current_node": "last"}
    members = {"conversations-000.json": [{**chat, "mapping": mapping}], "../file_1.dat": PNG}
    return archive(folder / "chatgpt.zip", members | {"conversations-001.json": [{"id": "two"}]})


def claude_ai_archive(folder, secret=""):
    blocks = [
        {"type": "thinking", "thinking": "Foreign thought"},
        use(None, "repl", code="make()"),
        {"type": "tool_result", "content": [text(f"undefined walrus {secret}")]},
        text("Fixed."),
    ]
    upload = {"file_name": "notes.txt", "extracted_content": f"Notes {secret}"}
    messages = [
        {"uuid": "ask", "sender": "human", "text": "Fix the build", "attachments": [upload]},
        {"uuid": "first", "sender": "assistant", "text": "Another branch", "content": []},
        {"uuid": "second", "sender": "assistant", "content": blocks, "parent_message_uuid": "ask"},
    ]
    chat = {"uuid": "one", "name": "The build", "created_at": TIME, "chat_messages": messages}
    return archive(folder / "claude.zip", {"conversations.json": [chat]})


EVERY_FORMAT = (
    *(claude_chat, old_claude_chat, codex_chat, old_codex_chat, oldest_codex_chat),
    *(opencode_export, opencode_folders, opencode_database, chatgpt_archive, claude_ai_archive),
)
