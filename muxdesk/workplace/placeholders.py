"""Puts the arguments, and the variables that Claude Code sets, into a skill's text."""

import re
from collections.abc import Mapping
from itertools import count

from muxdesk.protocol.context import Skill

_WORD = re.compile(r""""([^"]*)"(?!\S)|'([^']*)'(?!\S)|(\S+)""")
_DOLLAR = re.compile(
    r"\\(?P<escaped>\$)(?=(?P<word>[\w-]+))"
    r"|\$ARGUMENTS(?:\[(?P<index>\d\d?)\])?"
    r"|\$\{(?P<braced>CLAUDE_\w+)(?::?-[^{}\n]*)?\}|(?P<base>\{baseDir\})"
    r"|\$(?P<number>\d)|\$(?P<name>[A-Za-z_]\w*(?:-\w+)*)"
)
# Money, and a spreadsheet's cells.
_FIGURE = re.compile(
    r"\$\d(?:[.,]?\d|[^\W_](?<![^\0-\x7f])|\s*(?:-|–|to)\s*\$\d\d"
    r"|/(?:mo|month|yr|year|day|hr|hour|user|seat)\b| (?:per|each|[mb]illion)\b)"
    r"|(?<=[A-Z])(?<!\w\w\w)\$\d"
)
# Programs that number their own values: a filter's script, a query, a shell function or script.
_PROGRAM = re.compile(
    r"\b(?:[gm]?awk|perl|sed|(?:ba|z)?sh -c)\b[^`\n]{0,80}?(?: '[^'`]{0,2000}')+"
    r"|\b(?:(?:WHERE|where|SET|AND|OR) [\w.\"]+ *(?:[=<>!]|I?LIKE|IN|BETWEEN)|VALUES *\()[^`\n]*"
    r"|\b(?:LIMIT|OFFSET) \$\d"
    r"|^[ \t]*(?:function )?[\w-]+ *\(\) *\{(?:.*\}[ \t]*$|(?s:.{0,4000}?)^[ \t]*\})"
    r"|^[ \t]*```\w*\n#!/(?s:.*?)(?:^[ \t]*```|\Z)",
    re.MULTILINE,
)
_CODE = re.compile(r"```(?P<language>\w*).*?(?:^[ \t]*```|\Z)|`(?P<span>[^`\n]+)`", re.S | re.M)
_SHELLS = ("", "bash", "sh", "shell", "zsh", "console", "text")
_SLOT = re.compile(r"\[[^\]]*\]|<[^>]*>")


def fill_in(skill: Skill, arguments: str, variables: Mapping[str, str]) -> str:
    """Whatever of the arguments finds no place in the text follows it."""
    words = [found[found.lastindex or 0] for found in _WORD.finditer(arguments)]
    numbered, used = _numbered(skill), set[int]()

    def taken(start: int, end: int | None) -> str:
        used.update(range(len(words))[start:end])
        return " ".join(words[start:end])

    def value(found: re.Match[str]) -> str:
        if found["escaped"]:
            word = found["word"]
            is_ours = word.startswith("ARGUMENTS") or word in skill.argument_names
            return "$" if is_ours or word[0].isdigit() else found[0]
        if found["base"]:
            return str(skill.path.parent)
        if found[0] == "$ARGUMENTS":
            taken(0, None)
            return arguments
        if name := found["braced"] or found["name"]:
            # In `$issue-fix`, the name may end at the dash.
            own = name if name in skill.argument_names else name.partition("-")[0]
            if found["name"] and own in skill.argument_names:
                place = skill.argument_names.index(own)
                return taken(place, place + 1) + name.removeprefix(own)
            return variables[own] + name.removeprefix(own) if own in variables else found[0]
        place = int(found["index"]) if found["index"] else numbered.get(found.start(), -1)
        if skill.numbering == "opencode" and found["number"] and place >= 0:
            return taken(place, None if place == max(numbered.values()) else place + 1)
        return taken(place, place + 1) if 0 <= place < len(words) else found[0]

    filled = _DOLLAR.sub(value, skill.body)
    if len(used) == len(words):
        return filled
    return f"{filled}\n\n{'All the arguments: ' * bool(used)}{arguments}"


def _numbered(skill: Skill) -> dict[int, int]:
    """Which argument each `$N` stands for, by its offset. Empty if the file takes none so."""
    text = _PROGRAM.sub(_blanked, skill.body.replace("\xa0", " "))
    plain = _FIGURE.sub(_blanked, text)
    uses = {f.start(): int(f[1]) for f in re.finditer(r"(?<![\\$])\$(\d)", plain)}
    # Claude Code counted from $1 at first, and most files still do. Only it fills in skills.
    may_start_at_0 = skill.numbering == "claude" or not skill.is_command
    indexes = [int(each) for each in re.findall(r"\$ARGUMENTS\[(\d\d?)\]", text)]
    first = 0 if may_start_at_0 and (indexes or 0 in uses.values()) else 1
    # Arguments are numbered without a gap, so the $5 of a file that has no $4 is a price.
    slots = max(len(_SLOT.findall(skill.argument_hint)), len(skill.argument_names))
    end = next(n for n in count(first + slots) if n not in (*uses.values(), *indexes))
    kept = {offset: number for offset, number in uses.items() if first <= number < end}
    figures = len(_FIGURE.findall(text)) + len(uses) - len(kept)
    if not kept or not _takes_numbered(skill, kept, figures):
        return {}
    return {offset: number - first for offset, number in kept.items()}


def _takes_numbered(skill: Skill, uses: Mapping[int, int], figures: int) -> bool:
    """In doubt it does not: a model can match `$1` to what follows, but not mend a wrong price."""
    is_declared = bool(skill.argument_hint or skill.argument_names or "$ARGUMENTS[" in skill.body)
    code = list(_CODE.finditer(skill.body))
    around = {
        at: next((each for each in code if each.start() < at < each.end()), None) for at in uses
    }
    if not is_declared and not skill.is_command:
        # Such a skill is mostly reference, full of other people's dollars.
        return not figures and {0, 1} <= {uses[at] for at in uses if not around[at]}
    if not is_declared and figures > 2 * len(uses):
        return False
    if skill.argument_names or re.search(r"\$ARGUMENTS(?!\[)", skill.body):
        # It has another way to take them, so only its own words can show that it has this one too.
        is_said = any(not each or each["span"] for each in around.values())
        return is_said and (skill.is_command or not figures)
    return any(not each or (each["language"] or "") in _SHELLS for each in around.values())


def _blanked(found: re.Match[str]) -> str:
    return " " * len(found[0])
