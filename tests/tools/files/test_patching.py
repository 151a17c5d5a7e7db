import base64
import codecs
import errno
import json
import os
import random
import re
import shlex

import pytest

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.parts import ToolCall
from muxdesk.tools.permissions import Denied
from muxdesk.tools.registry import BUILTIN_TOOL_NAMES
from muxdesk.tools.translation import translated
from muxdesk.workplace.checkpoints.ledger import FileLedger


def patch(*sections):
    return "\n".join(["*** Begin Patch", *sections, "*** End Patch"])


def update(name, hunks="@@\n-a\n+A"):
    return f"*** Update File: {name}\n{hunks}"


async def apply(desk, *sections):
    return await desk.call("apply_patch", patch=patch(*sections))


def tree(desk):
    paths = desk.folder.rglob("*")
    return {str(p.relative_to(desk.folder)): p.is_file() and p.read_bytes() for p in paths}


BINARY = b"\x7fELF" + bytes(40) + random.Random(0).randbytes(500)
TWO = "def f():\n b\ndef g():\n b\n"
CLASSES = "class A:\n  def m():\n    b\nclass B:\n  def m():\n    b\n"


@pytest.mark.parametrize(
    ("before", "hunks", "after"),
    [
        ("a\nb\nc\n", "@@\n a\n-b\n+B", "a\nB\nc\n"),
        ("a\nb\n", " a\n-b\n+B\n", "a\nB\n"),
        ("a  \nb\n", "@@\n a\n-b\n+B", "a  \nB\n"),
        ("    a\n    b\n", "@@\n a\n-b\n+B\n+  C", "    a\n    B\n      C\n"),
        ("a\nb\n", "@@\n   a\n-  b\n+  B", "a\nB\n"),
        ("    a\n    b\n", "@@\n    a\n+    new\n    b", "    a\n    new\n    b\n"),
        ("x = “a”\nb\n", '@@\n x = "a"\n-b\n+B', "x = “a”\nB\n"),
        (TWO, "@@ def g():\n- b\n+ B", "def f():\n b\ndef g():\n B\n"),
        (TWO, "@@ def f\n- b\n+ B", "def f():\n B\ndef g():\n b\n"),
        (TWO, "@@ def g():\n def g():\n- b\n+ B", "def f():\n b\ndef g():\n B\n"),
        (TWO, "@@ def f():\n+ c", "def f():\n c\n b\ndef g():\n b\n"),
        (TWO, "@@ def g():\n- b\n+ G\n@@ def f():\n- b\n+ F", "def f():\n F\ndef g():\n G\n"),
        (CLASSES, "@@ class A:\n@@   def m():\n-    b\n+    B", CLASSES.replace("b\n", "B\n", 1)),
        ("b\nx\nb\n", "@@\n-b\n+B\n*** End of File", "b\nx\nB\n"),
        ("b\nx\nb\n", "@@\n-x\n+X\n\n@@\n-b\n+B", "b\nX\nB\n"),
        ("a\nb\n", "@@\n+new", "a\nb\nnew\n"),
        ("", "@@\n+new", "new\n"),
        ("a\n", "@@\n-a", ""),
        ("a\n\nb\n", "@@ -7,3 +7,3 @@\n a\n\n-b\n+B", "a\n\nB\n"),
        ("a\r\nb\r\nc\r\n", "@@\n a\n-b\n+B", "a\r\nB\r\nc\r\n"),
        ("a\r\nb\nc\r\n", "@@\n-b\n+B", "a\r\nB\nc\r\n"),
        ("a\nb", "@@\n-a\n+A", "A\nb"),
        ("a\nb", "@@\n b\n+c", "a\nb\nc"),
        ("a\x0cb\u2028c\nd\n", "@@\n-d\n+D", "a\x0cb\u2028c\nD\n"),
        ("a\n", "@@\n a\n+*** End Patch", "a\n*** End Patch\n"),
        ("a\n*** End Patch\n", "@@\n-a\n *** End Patch", "*** End Patch\n"),
    ],
)
async def test_a_hunk_changes_its_one_place_and_nothing_else(desk, before, hunks, after):
    file = desk.put("f", before)
    await apply(desk, update("f", hunks))
    assert file.read_bytes().decode() == after


@pytest.mark.parametrize(
    ("section", "said"),
    [
        (update("f", "@@\n- b\n+ B"), "f: Hunk 1 of 1: it matches in 2 places, at lines 3, 6. Add"),
        (update("f", "@@   def m():\n-    b\n+B"), "2 places"),
        (update("f", "@@ class C:\n-    b\n+B"), "after `@@`, is not in the file"),
        (
            update("f", "@@\n-class Bb:\n+x"),
            "closest lines are these; copy them exactly:\n4. class",
        ),
        (update("f", "@@\n-class B:\n-def m():\n+x"), "other indentation"),
        (update("f", "@@\n-class B:\n+x\n@@\n-class B:\n+y"), "Two hunks change line 4"),
        (update("f", "@@\nclass B:"), "must start with a space"),
        (update("f", ""), "has no hunk"),
        (update("missing"), "There is no file"),
        (update("binary"), "is a binary file"),
        (update("locked"), "read-only"),
        (update("f", "*** Move to: locked"), "locked exists already"),
        ("*** Add File: f\n+new", "f exists already"),
        ("*** Add File: f/g\n+new", "not a directory"),
        ("*** Add File: g\nnew", "must start with `.`"),
        ("*** Add File: g\n+\0", "NUL"),
        ("*** Delete File: .", "is a directory"),
        ("*** Delete File: locked", "read-only"),
        ("*** Delete File: f\n" + update("f"), "An earlier section"),
    ],
)
async def test_a_section_that_fails_says_why_and_no_file_changes(desk, section, said):
    desk.put("first", "a\n"), desk.put("f", CLASSES), desk.put("binary", BINARY)
    desk.put("locked", "a\n").chmod(0o444)
    before = tree(desk)
    with pytest.raises(MuxdeskError, match=f"(?s)No file was changed.*{said}"):
        await apply(desk, update("first"), section)
    assert (tree(desk), desk.asked) == (before, [])


async def test_a_loose_match_in_order_does_not_beat_an_exact_one_out_of_order(desk):
    desk.put("f", "b\nx\n  b\n")
    with pytest.raises(MuxdeskError, match="2 places, at lines 1, 3"):
        await apply(desk, update("f", "@@\n-x\n+X\n@@\n-b\n+B"))


async def test_a_patch_that_was_cut_off_is_refused(desk):
    with pytest.raises(MuxdeskError, match="does not end with"):
        await desk.call("apply_patch", patch="*** Begin Patch\n*** Add File: f\n+a\n")


async def test_a_patch_made_from_any_two_texts_gives_the_second_or_is_called_ambiguous(desk):
    from muxdesk.workplace.lines import unified_diff

    desk.update(access="full")
    chance, applied = random.Random(1), 0
    for _ in range(150):
        lines = [f"{chance.choice(['', '  '])}{chance.randrange(4)}\n" for _ in range(30)]
        old = "".join(lines)
        for _ in range(3):
            at = chance.randrange(len(lines))
            lines[at : at + chance.randrange(3)] = ["x\n"] * chance.randrange(1, 3)
        file, new = desk.put("f", old), "".join(lines)
        try:
            await apply(desk, update("f", unified_diff("f", old, new).split("\n", 2)[2]))
        except MuxdeskError as error:
            assert "places" in str(error) and file.read_text() == old
        else:
            assert file.read_text() == new
            applied += 1
    assert applied > 130


async def test_all_files_are_one_approval_with_one_diff(desk):
    desk.put("a", "a\n"), desk.put("gone", "g\n"), desk.put("run.sh", "a\n").chmod(0o750)
    moved = update("run.sh", "*** Move to: bin/go.sh\n@@\n-a\n+A")
    result = await apply(desk, update("a"), "*** Add File: n\n+n", "*** Delete File: gone", moved)
    assert tree(desk) == {"a": b"A\n", "n": b"n\n", "bin": False, "bin/go.sh": b"A\n"}
    assert (desk.folder / "bin/go.sh").stat().st_mode & 0o777 == 0o750
    (request,) = desk.asked
    assert (request.title, request.detail) == ("Write 4 files?", "\n".join(result.diffs))
    assert "--- a/run.sh\n+++ b/bin/go.sh\n@@ -1,1 +1,1 @@\n-a\n+A\n" in request.detail
    assert result.content.split("\n") == [
        "Changed a (+1 -1 lines).",
        "Created n (+1 -0 lines).",
        "Deleted gone (+0 -1 lines).",
        "Moved run.sh to bin/go.sh (+1 -1 lines).",
    ]


@pytest.mark.parametrize("trouble", ["a full disk", "a change while the user is asked"])
async def test_a_write_that_fails_takes_the_others_back(desk, monkeypatch, trouble):
    desk.put("a", "a\n"), desk.put("gone", "g\n")
    last, before, rename = desk.put("z", "a\n"), tree(desk), os.replace

    def full(source, target, **folders):
        if target == "z":
            raise OSError(errno.ENOSPC, "No space left on device")
        rename(source, target, **folders)

    if trouble == "a full disk":
        monkeypatch.setattr(os, "replace", full)
    else:
        desk.answer, before["z"] = lambda request: last.write_text("mine") and "once", b"mine"
    sections = "*** Delete File: gone", "*** Add File: x/y/n\n+n", update("a"), update("z")
    with pytest.raises(MuxdeskError, match="No file was changed"):
        await apply(desk, *sections)
    assert tree(desk) == before and not FileLedger(desk.home, desk.session.id).writes()


@pytest.mark.parametrize("access", ["ask", "sandbox"])
@pytest.mark.parametrize(
    ("section", "said"),
    [
        ("*** Add File: ../out\n+x", "outside the folder"),
        (update("../there"), "outside the folder"),
        (update("link"), "outside the folder"),
        ("*** Add File: .git/hooks/pre-commit\n+x", "run code"),
        (update("b", "*** Move to: .git/config"), "run code"),
    ],
)
async def test_a_grant_for_the_folder_covers_no_other_place(desk, access, section, said):
    desk.update(access=access)
    desk.put("../there", "a\n"), desk.put("b", "b\n")
    (desk.folder / "link").symlink_to("../there")
    desk.answer = "session"
    await apply(desk, "*** Add File: a\n+a")
    desk.asked.clear()
    desk.answer, before = "deny", tree(desk)
    with pytest.raises(Denied):
        await apply(desk, update("a"), section)
    (request,) = desk.asked
    assert said in request.title and tree(desk) == before


async def test_an_error_quotes_no_file_that_may_not_be_read(desk):
    desk.put("../there", "private words\n")
    desk.answer = "deny"
    with pytest.raises(Denied):
        await apply(desk, update("../there", "@@\n-private word\n+x"))


@pytest.mark.parametrize(
    "section", [update("s"), "*** Delete File: s", update("s", "*** Move to: t")]
)
async def test_denials_and_plan_mode_hold(desk, section):
    desk.put("s", "a\n")
    desk.update(access="plan")
    with pytest.raises(Denied, match="read-only"):
        await apply(desk, section)
    desk.update(access="full")
    desk.put(".claude/settings.json", '{"permissions": {"deny": ["Edit(./s)"]}}')
    with pytest.raises(Denied, match="The rule"):
        await apply(desk, "*** Add File: other\n+x", section)
    assert not (desk.folder / "other").exists()


async def test_a_mask_is_put_back_in_its_own_file_alone(desk):
    secret = "API_PASSWORD=hq83Kd92mZp4Lw7x"
    file = desk.put(".env", f"{secret}\nA=1\n")
    masked = (await desk.read(".env")).content.split("\n")[0].removeprefix("1| ")
    assert masked != secret
    await apply(desk, update(".env", f"@@\n-{masked}\n A=1\n+{masked}"))
    assert file.read_text() == f"A=1\n{secret}\n"
    with pytest.raises(MuxdeskError, match="not in this file"):
        await apply(desk, f"*** Add File: copy\n+{masked}")
    with pytest.raises(MuxdeskError) as raised:
        await apply(desk, update(".env", "@@\n A=1\n-API_PASSWORD=\n+x"))
    assert masked in str(raised.value)


async def test_a_masked_private_key_can_be_context_and_stays_whole(desk):
    body = base64.encodebytes(random.Random(2).randbytes(228)).decode()
    key = f"-----BEGIN PRIVATE KEY-----\n{body}-----END PRIVATE KEY-----\n"
    file = desk.put("conf", f"{key}a\n")
    seen = [line.partition("| ")[2] for line in (await desk.read("conf")).content.split("\n")]
    assert body[:20] not in "".join(seen)
    await apply(desk, update("conf", "".join(f" {line}\n" for line in seen[-4:-1]) + "-a\n+A"))
    assert file.read_text() == f"{key}A\n"


async def test_encodings_and_links_are_kept(desk):
    wide = desk.put("wide", codecs.BOM_UTF16_LE + "a\r\né\r\n".encode("utf-16-le"))
    legacy, target = desk.put("legacy", b"a\ncaf\xe9\n"), desk.put("target", "a\n")
    for name in ("link", "spare"):
        (desk.folder / name).symlink_to("target")
    desk.put("picture", BINARY), desk.put("c.json", "{}\n")
    result = await apply(
        desk,
        *map(update, ("wide", "legacy", "link")),
        "*** Delete File: spare",
        update("picture", "*** Move to: moved"),
        "*** Delete File: c.json\n*** Add File: c.json\n+{",
    )
    assert wide.read_bytes() == codecs.BOM_UTF16_LE + "A\r\né\r\n".encode("utf-16-le")
    assert (legacy.read_bytes(), target.read_text()) == (b"A\ncaf\xe9\n", "A\n")
    assert (desk.folder / "link").is_symlink() and not (desk.folder / "spare").is_symlink()
    assert tree(desk)["moved"] == BINARY
    assert result.details == {"warning": "left invalid"}


PATCH = patch(update("f", '@@\n-it\'s $a\n+`b` "c"'))
BELOW = PATCH.replace(": f", ": my dir/f")


def translate(name, arguments):
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    call = translated(ToolCall("c", name, text), BUILTIN_TOOL_NAMES)
    return call.name, json.loads(call.arguments)


@pytest.mark.parametrize(
    ("name", "given", "meant"),
    [
        ("apply_patch", {"patchText": PATCH}, PATCH),
        ("ApplyPatch", {"input": PATCH}, PATCH),
        ("apply_patch", PATCH, PATCH),
        ("apply_patch", json.dumps(PATCH), PATCH),
        ("bash", {"script": f"apply_patch <<'EOF'\n{PATCH}\nEOF\n"}, PATCH),
        ("bash", {"script": f'applypatch << "PATCH"\n{PATCH}\nPATCH'}, PATCH),
        ("bash", {"script": f"apply_patch <<EOF\n{PATCH}"}, PATCH),
        ("bash", {"script": f"cat <<'EOF' | apply_patch\n{PATCH}\nEOF"}, PATCH),
        ("bash", {"script": f"cd 'my dir' && apply_patch <<'EOF'\n{PATCH}\nEOF"}, BELOW),
        ("bash", {"script": f"apply_patch {shlex.quote(PATCH)}"}, PATCH),
        ("bash", {"script": shlex.join(["bash", "-lc", f"apply_patch <<E\n{PATCH}\nE"])}, PATCH),
        ("shell", {"command": ["apply_patch", PATCH], "workdir": "my dir"}, BELOW),
        ("shell", {"command": ["bash", "-lc", f"apply_patch <<'E'\n{PATCH}\nE"]}, PATCH),
        ("exec_command", {"cmd": PATCH}, PATCH),
        ("shell", {"command": f"set -e\ncd my\\ dir\napply_patch <<'E'\n{PATCH}\nE"}, BELOW),
        ("bash", {"script": "apply_patch " + re.sub(r'([$`"])', r"\\\1", PATCH).join('""')}, PATCH),
    ],
)
def test_a_patch_is_understood_however_it_is_sent(name, given, meant):
    assert translate(name, given) == ("apply_patch", {"patch": meant})


@pytest.mark.parametrize(
    "script",
    [
        f"apply_patch <<'EOF'\n{PATCH}\nEOF\nrm -r build",
        f"apply_patch <<'EOF' && rm -r build\n{PATCH}\nEOF",
        'apply_patch "*** Begin Patch\n*** Add File: f\n+$HOME\n*** End Patch"',
        f"git stash; apply_patch <<'EOF'\n{PATCH}\nEOF",
        f"cd $HOME && apply_patch <<'EOF'\n{PATCH}\nEOF",
        f"cd a || apply_patch <<'EOF'\n{PATCH}\nEOF",
        f"apply_patch <<'EOF'\n{PATCH}\nEOF\napply_patch <<'EOF'\n{PATCH}\nEOF",
        "apply_patch <<EOF\n" + PATCH.replace("$", "\\$") + "\nEOF",
    ],
)
def test_a_patch_among_other_commands_runs_none_of_them(script):
    with pytest.raises(MuxdeskError, match="call of their own"):
        translate("bash", {"script": script})


def test_a_script_that_only_mentions_a_patch_stays_a_script():
    for script in (
        f"cat > notes <<'END'\napply_patch <<'EOF'\n{PATCH}\nEOF\nEND",
        f"cat > a.patch <<'EOF'\n{PATCH}\nEOF",
        "grep -r '*** Begin Patch' apply_patch",
    ):
        assert translate("bash", {"script": script}) == ("bash", {"script": script})
