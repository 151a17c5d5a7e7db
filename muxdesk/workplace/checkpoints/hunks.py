"""The hunks of one change to a text, each with an id that an undo can remember it by."""

from collections import Counter
from collections.abc import Collection, Sequence

from muxdesk.workplace.checkpoints.contents import LINK, Content, Text, digest
from muxdesk.workplace.lines import Hunk, hunks, split_lines


def identified(old: Sequence[str], new: Sequence[str]) -> dict[str, Hunk]:
    """An id comes from the hunk's text, so it is the same in a turn's diff and in the chat's."""
    seen: Counter[str] = Counter()
    found = {}
    for hunk in hunks(old, new):
        text = "".join([*old[hunk.start : hunk.end], "\0", *hunk.lines])
        name = digest(text.encode(errors="surrogatepass"))[:16]
        seen[name] += 1
        found[f"{name}-{seen[name]}"] = hunk
    return found


def texts(*contents: Content | None) -> list[Text] | None:
    """None unless all are text files of one kind, whose lines can be mixed."""
    found = [each and each.mode != LINK and Text.of(each.data) for each in contents]
    usable = [each for each in found if each]
    return usable if len(usable) == len(found) and len({t.codec for t in usable}) == 1 else None


def without(before: Content | None, after: Content | None, ids: Collection[str]) -> Content | None:
    """`after`, as if those hunks had not been made."""
    if not ids or not after or not (both := texts(before, after)):
        return after
    old, new = (split_lines(each.characters) for each in both)
    lines, position = [], 0
    for name, hunk in identified(old, new).items():
        if name not in ids:
            lines += [*old[position : hunk.start], *hunk.lines]
            position = hunk.end
    return after._replace(data=both[1].encode("".join(lines + old[position:])))
