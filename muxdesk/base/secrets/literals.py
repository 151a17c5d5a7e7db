"""Judges whether a name is a secret's, and whether its value is one or is code or a stand-in."""

import re
from enum import IntEnum
from functools import lru_cache


class Rank(IntEnum):
    """What a name says about its value."""

    NONE = 0
    # `key`, `token`, `salt`: programs have many that are no secret, so the value must be random.
    VAGUE = 1
    # `api_key`, `client_secret`: a program made the value.
    KEY = 2
    # A person may have chosen the value, so it may be a word.
    PASSWORD = 3


class Setting(IntEnum):
    """How sure the syntax makes it that a value is a literal in configuration."""

    # Amid other text, as an argument is.
    INLINE = 0
    # A line of its own, which YAML and INI share with code.
    LINE = 1
    # `NAME=value`, an XML element, a field of `.pgpass`.
    SURE = 2


_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# They say which copy of a secret it is, as in `DB_PASSWORD_PROD`.
_QUALIFIERS = re.compile(
    r"(?:_(?:prod|production|live|stag(?:e|ing)|dev|development|test|qa|local|old|new|previous"
    r"|primary|secondary|backup|admin|root|ro|rw|base|b|v|data|value|string|hex|plain|raw))+$"
)
_PASSWORD_NAME = re.compile(
    r"(?:pass_?(?:words?|wd|phrase|code)|pwd|psk|_pw|(?:^|_|require|store|key|ssh|db|smtp|mail)pass"
    r"|masterauth|(?:root|bind)_?pw|(?:admin|user|card|sim|hsm|security|access|app)_pin)$"
)
_KEY_NAME = re.compile(
    r"(?:secret|pepper|authorization|bearer|_pat|_auth|credentials?"
    r"|(?:api|app|application|access|account|admin|auth|client|crypt|cryption|deploy|hmac|jwt"
    r"|licen[cs]e|master|priv|private|secret|service|shared|signing|subscription|webhook"
    r"|session|cipher|aes)_?keys?"
    r"|(?:api|access|admin|auth|bot|id|identity|private|refresh|secret|security|service)_?token)$"
)
_VAGUE_NAME = re.compile(
    r"(?:^|_)(?:keys?|auth|auth_header|salt|cookie|sig)$|tokens?$|(?:password|secret|token|api_?key)s?(?:_|$)"
)
_PLAIN_NAME = re.compile(
    r"^(?:next_public|public|x_amz_cred)|(?:^|_)(?:pub|public|publishable|site|cache"
    r"|gpg|pgp|idempotency|partition|sort|row|object|translation|foreign|socket)_?key(?:s|_token)?$"
    r"|(?:next|next_page|^page|continuation|cancel|cancellation)_?token$|(?<!secret)_ids?$"
    r"|_(?:name|file|path|dir|url|uri|arn|ref|type|hash|digest|sha|checksum|fingerprint|address"
    r"|version|format|pattern|regex|re|chars|alphabet|prefix|endpoint)$"
)
# A reference to a value that is kept elsewhere, a pattern, an expression, or a public key.
_NO_VALUE = re.compile(
    r"\$[A-Z_][A-Z_\d]*|%\w+%|@[A-Z_\d]+@?|__\w+__|<[^<>$^&]*>|\[[\w :-]*\]?|\$\{\w+[:}-].*"
    r"|ENC[\[(].*|(?:~|\.\.?|\$\w+|[A-Z]:)[/\\][\w.].*|[a-z][\w+]*://.*|projects/.*"
    r"|(?:arn|vault|env|file|ref|secret|ssm|sha\d+):.*|0x[\da-fA-F]{1,16}"
    r"|.*(?:(?:a-[zf]|A-[ZF]|0-9)\S*\]|\(\?[:P=!<]|\\[xu][\da-f]{2}).*"
    r"|[\w./-]+\.(?:pem|key|crt|json|ya?ml|txt|p12|pfx|jks|gpg|pub|env|html|py|js)"
    r"| ?\+ ?[\w.()]{1,30} ?\+ ?|(?:os|process|self|this|settings|config|env|var|args)\.\w.*"
    r"|[a-z_][\w.]{2,}[(\[](?:|[\"')].*|[\w.]+[)\]],?)"
    r"|\d{4}[.-]\d\d[.-]\d\d(?:T[\d:.+Z-]+)?|[\"']?-----.*|urn:.*"
    r"|(?:MFkwEw|MIIBIjAN|pk_live_|pk_test_).*",
    re.ASCII,
)
# The same, but a random value may start so by chance: a variable, an alias, a tag or a path.
_LIKE_A_REFERENCE = re.compile(
    r"[$*&!:@][A-Za-z_:./-]+\d?|\$[({].*|[\[({].*[\])}]?|--?[a-z-]+|/[\w./-]+", re.ASCII
)
_TEMPLATE = re.compile(
    r"[$#%]?\{\{?[\w .:|'\"()\[\]/-]*\}\}?|\$\([\w ./-]+\)|%\(\w+\)s|%s|<[\w -]+>|\$[A-Z_]{3,}"
    r"|\{\{ |\{% |<%= ",
    re.ASCII,
)
_STAND_IN = re.compile(
    r"(?i:example|change.?(?:me|this|it)|replace.?(?:me|this|with)|placeholder|redacted|dummy"
    r"|x{5}|(?:^|[^a-z\d])(?:your|todo|fixme|fake|sample|insert|x{3,})(?![a-z\d])|[ _-]here$)"
    r"|^(?:[Yy]our|YOUR)|\*{3}|\.{3}|\xe2\x80[\xa2\xa6]"
)
_COUNTING = re.compile(r"(?i)abcdefg|1234567")
_CODE = re.compile(
    r"[-+*&!~(\[]*[A-Za-z_$@][\w$]*(?:(?:\??\.|->|::)[A-Za-z_$#][\w$]*)*(?P<call>[(\[<].*)?[!?;,:)]*",
    re.ASCII,
)
_TYPE_NAME = re.compile(r"(?:[A-Z]\d)?(?:[A-Z][a-z]{2,}){1,6}")
_TOKEN = re.compile(r"[\w+/=.:~%|-]+", re.ASCII)
_HEX = re.compile(r"(?=.*\d)(?=.*[a-fA-F])(?:[\da-f-]{16,}|[\dA-F-]{16,})")
# Words and a digit, with none of the marks of a path, a cache key or a constant.
_CHOSEN_KEY = re.compile(r"(?=.*\d)(?=.*[a-z])[\w!@#%^&*+-]+", re.ASCII)
_BRACKET = re.compile(r"[(\[{<]")
_SYMBOL = re.compile(r"[!@#$%^&*+?~]")
# Values that are made of these alone describe a secret, or are a product's well-known default.
_STOCK = re.compile(
    r"(?:pass(?:word|wd|phrase)?|pwd?|secrets?|tokens?|keys?|auth|cred(?:ential)?s?"
    r"|my|the|an?|some|new|old|not?|is|api|app|access|client|private|db|user"
    r"|name|admin|root|guest|test(?:ing)?|dev|local|default|demo|foo|bar|baz|abc|xyz|value|bad"
    r"|wrong|(?:in)?valid|(?:in)?correct|postgres|mysql|redis|minio|true|false|none|null|nil|yes"
    r"|on|off|undefined|empty|unset|str|string|bytes|text|bool|boolean|number|integer|object"
    r"|unknown|required|optional|hidden|masked|enabled|disabled|missing|expired|failed|passed"
    r"|denied|prompt|always|never|auto|inherit|include|omit|same|origin|basic|bearer|write|read|github)+"
)
# The short ones must start a word, since "monkey" and "compass" describe nothing.
_DESCRIBES = re.compile(
    r"(?i:passw|passphrase|secret|token|crypt)"
    r"|(?:(?<![a-z])|(?=[A-Z]))(?i:pass|pw|key|auth|cred|hash|test|mock)"
)
_NAME_OR_TEST = re.compile(r"(?i)[_.-]|test|mock|hash|^[a-z]+\d$|^[a-z]\d[a-z]{4}")
_PROSE = re.compile(r"\b(?:the|an?|is|to|of|for|or|and|not?|be|if|in|with|must|new|use)\b")
# Each letter, and those that often follow it in the words of source code. Nine in ten pairs are
# among these, and one in three of a random text's.
_FOLLOWERS = (
    "abcdgiklmnprstuvy baeilorsu cacehiklorstu dadeilorsu eacdefglmnprstvwxy faefiloru gaehinrsu "
    "haeiot iabcdefglmnoprstvz keis ladeilostuy mabeimopsuy nacdefgiklnostuv obcdfgiklmnoprstuvw "
    "paeiloprstuy qu racdegilmnorstuy sacehilopstuwy tacehilmoprstuy uabceilmnprst vaei waeior xpt "
    "yps ze"
)
_COMMON_PAIRS = frozenset(each[0] + after for each in _FOLLOWERS.split() for after in each[1:])


@lru_cache(maxsize=4096)
def rank_of(name: str) -> Rank:
    words = "_".join(_WORD.findall(name)).lower()
    if _PLAIN_NAME.search(words) and not words.endswith(("secret", "password")):
        return Rank.NONE
    words = _QUALIFIERS.sub("", words)
    if _PASSWORD_NAME.search(words):
        return Rank.PASSWORD
    if _KEY_NAME.search(words) or (name.isupper() and words.endswith("_token")):
        return Rank.KEY
    return Rank.VAGUE if _VAGUE_NAME.search(words) else Rank.NONE


@lru_cache(maxsize=1024)
def is_secret(value: str, rank: Rank, setting: Setting, *, is_literal: bool) -> bool:
    """`is_literal` if quotes or the syntax rule out that the value is code."""
    is_sure = setting == Setting.SURE
    shortest = {Rank.VAGUE: 20 if setting == Setting.INLINE else 16, Rank.KEY: 8, Rank.PASSWORD: 4}[
        rank
    ]
    if len(value) < shortest or _NO_VALUE.fullmatch(value) or _STAND_IN.search(value):
        return False
    rest = _TEMPLATE.sub("", value)
    # Made of all kinds of symbol, it may look like anything by chance.
    if (
        len(rest) >= 12
        and len(set(_SYMBOL.findall(rest))) >= 3 + _has_word(rest)
        and _is_random(rest)
    ):
        return is_literal or setting > Setting.INLINE or not _BRACKET.search(value)
    if rest != value:
        return len(rest) >= max(12, len(value) * 0.7) and _is_random(rest) and not _has_word(rest)
    is_module = not is_sure and value.count(".") > 1 and _CODE.fullmatch(value) and _has_word(value)
    if is_module or (not is_literal and _is_code(value, setting)):
        return False
    if _LIKE_A_REFERENCE.fullmatch(value):
        return (
            len(value) >= 12
            and _is_random(value)
            and not _has_word(value)
            and (_is_mixed(value) or value[0] != "/")
        )
    if rank == Rank.VAGUE and is_sure and _CHOSEN_KEY.fullmatch(value):
        return True
    if rank == Rank.VAGUE:
        return _is_random(value) and bool(is_sure or _TOKEN.fullmatch(value) or _is_mixed(value))
    return _is_random(value) or _is_chosen(value, rank, setting, is_literal)


def is_distinctive(value: str) -> bool:
    """Whether it can be masked wherever it stands, without garbling ordinary text."""
    is_words = re.fullmatch(r"\d{0,11}|[A-Z]?[a-z]{0,11}(?:[ _.-][a-z]{1,11}){0,2}", value)
    # A type that was taken for a password would otherwise vanish from all of the code.
    return not (is_words or (_TYPE_NAME.fullmatch(value) and _has_word(value)))


def _is_code(value: str, setting: Setting) -> bool:
    if setting == Setting.INLINE and _BRACKET.search(value):
        return True
    code = _CODE.fullmatch(value)
    if not code or not (code["call"] or re.search(r"\.|->|::", value)):
        return False
    # `aB3.x9Q(z` is no call, though it could be parsed as one.
    return _has_word(value) or not (_is_random(value) and _is_mixed(value))


def _is_chosen(value: str, rank: Rank, setting: Setting, is_literal: bool) -> bool:
    """Whether words are a password that someone chose, and not a name or a description."""
    letters = "".join(_WORD.findall(value)).lower()
    is_stock = bool(_STOCK.fullmatch(letters[:32]))
    has_digit, has_symbol = bool(re.search(r"\d", value)), bool(_SYMBOL.search(value))
    if " " in value:
        if (
            is_literal
            and has_digit
            and has_symbol
            and value.count(" ") < 3
            and rank == Rank.PASSWORD
        ):
            return setting > Setting.INLINE
        if setting == Setting.INLINE or _PROSE.search(value) or _DESCRIBES.search(value):
            return False
        return setting == Setting.SURE or bool(re.fullmatch(r"[a-z]+(?: [a-z]+){3,}", value))
    if not letters and value.isascii():
        is_number = value.isdigit() and (setting == Setting.SURE or len(value) >= 6)
        return is_number and setting > Setting.INLINE and rank == Rank.PASSWORD
    if setting == Setting.SURE:
        is_constant = re.fullmatch(r"[A-Z]+(?:_[A-Z]+)+", value)
        return not is_constant and (not is_stock or has_digit or has_symbol)
    may_be_code = not is_literal and setting == Setting.INLINE
    if len(value) < (8 if may_be_code else 6) or _COUNTING.search(value):
        return False
    if has_symbol and has_digit:
        return not may_be_code or rank == Rank.PASSWORD
    may_be_name = may_be_code or not has_digit or _NAME_OR_TEST.search(value)
    if is_stock or (may_be_name and _DESCRIBES.search(value)):
        # Tests are full of `"testpass123"`. Without quotes, it is a line of configuration.
        is_name = value.isupper() or (value.islower() and "_" in value)
        return has_digit and not (is_literal or is_name) and setting == Setting.LINE
    if has_digit:
        return rank == Rank.PASSWORD or (len(value) >= 12 and not may_be_code)
    if value.isalpha() and value.isascii() and len(value) >= 8 and not value.islower():
        # A type or a translation has a word in it, and random letters have none.
        words = _WORD.findall(value)
        is_name = any(len(word) >= 4 and _common_pairs(word) >= len(word) * 0.7 for word in words)
        if len(words) > 1:
            return len(words) >= 3 and not (is_name or may_be_code)
    is_plain = re.fullmatch(
        r"[A-Z]?[a-z]+(?:[-_][A-Z]?[a-z]+)*\.?|[A-Z]+|[A-Za-z]+[!@#$%^&*]\S*", value
    )
    if rank == Rank.PASSWORD:
        return bool(is_plain) and not may_be_code
    return bool(is_plain) and setting == Setting.LINE and value.count("-") >= 2


def _is_random(value: str) -> bool:
    value = value[:200]
    if len(value) < 8 or len(set(value)) < 6:
        return False
    if _HEX.fullmatch(value):
        return len(value) > 22 or not _COUNTING.search(value)
    if _COUNTING.search(value):
        return False
    # WordPress makes its keys of every printable character.
    if " " in value and (len(value) < 48 or len(set(_SYMBOL.findall(value))) < 4):
        return False
    words = _WORD.findall(value)
    if not words or (len(value) < 16 and not re.search(r"\d", value) and len(words) < 5):
        return False
    return sum(map(_common_pairs, words)) < 0.38 * len(re.sub(r"[_.-]", "", value))


def _has_word(value: str) -> bool:
    return any(
        len(word) >= 6 and _common_pairs(word) == len(word) - 1 for word in _WORD.findall(value)
    )


def _common_pairs(word: str) -> int:
    word = word.lower()
    return sum(word[at : at + 2] in _COMMON_PAIRS for at in range(len(word) - 1))


def _is_mixed(value: str) -> bool:
    """Whether capitals, small letters and digits take turns more often than they do in names."""
    return len(re.findall(r"[a-z][A-Z\d]|[A-Z]\d|\d[A-Za-z]", value)) * 8 >= len(value)
