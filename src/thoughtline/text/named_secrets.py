"""Finds values that are secrets because of the name that they stand with, such as `password`.

The name may come before the value, in a field beside it, or at the head of its column. The same
words also occur in prose about secrets, so each value must pass `kind_of`.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from thoughtline.text.english import IRREGULAR, STOP_WORDS


class Secret(NamedTuple):
    start: int
    stop: int
    kind: str


_NAME = (
    r"(?:password|passwd|pass[ _-]?phrase|passcode|(?:require|store|key)pass"
    r"|(?<![a-z-])(?:pass|pwd?)|secret|token|credentials?|key_base"
    r"|(?:api|access|secret|private|account|auth|signing|encryption|license)[ _-]?key"
    r"|(?-i:(?<=[A-Z])_KEY))"
)
_LONGEST_NAME = 20
_ANY_NAME = re.compile(r"pass|pw|secret|token|credential|key")
_LAST_NAME = re.compile(rf"{_NAME}$", re.IGNORECASE)
_PASSWORD = re.compile(r"pass(?:word|wd|code|.?phrase)|\wpass", re.IGNORECASE)

_VALUE = r"""(?: (?P<quote>["'`])(?P<quoted>[^\n"'`]{4,200})(?P=quote)
               | (?P<bare>[^\s"'`]{4,400}?)(?=[.,;)]?(?:[\s"'`]|$)|[;&]\w+=) )"""
_ASSIGNED = re.compile(
    rf"""(?P<flag>--(?:[a-z]{{1,20}}-){{0,3}})?(?P<name>{_NAME})\b
    (?: ["'*`]{{0,3}}
        (?: (?P<sign>[ \t]{{0,8}}(?:=>|:=|[:=])\*{{0,2}}[ \t]{{0,8}})
          | (?:\ (?:for|of|to|on)(?:\ [\w.@-]{{1,40}}){{1,4}}?)?
            (?: (?P<verb>\ (?:is|was):?\ (?:now\ )?(?:(?:set|reset|changed)\ to\ )?) | :\  )
          | \ {{1,40}}\|\ {{1,40}}
          | (?(flag)\ (?!-)|(?!)) )
      | (?P<gap>(?:(?:\ has\ been)?(?:\ (?:set|reset|changed))?\ to)?[ \t]{{1,8}}|:\r?\n) )
    {_VALUE}""",
    re.IGNORECASE | re.VERBOSE,
)
_SEVERAL_WORDS = re.compile(
    r"(?P<name>pass[ _-]?phrase|password)[\"'*`]{0,3}(?:(?P<sign> ?[:=]\*{0,2})| is:?) {0,8}"
    r"(?P<words>[^\W_][\w!?-]{0,30}(?: [\w!?-]{1,30}){1,23})(?=\.?[ \t]*(?:\r?\n|$)|[.,] )",
    re.IGNORECASE,
)
_FIELD = r"""(?:(?P<quote>["'])(?P<quoted>[^\n"']{4,200})(?P=quote)|(?P<bare>[^\s"'<,}]{4,400}))"""
_NAME_THEN_VALUE = re.compile(
    rf"""(?:name|key)["']?[ ]{{0,8}}[:=>][ ]{{0,8}}["']?[\w./-]{{0,60}}?(?P<name>{_NAME})
    (?:["']|</\w{{1,9}}>)?,?\s{{0,40}}["'<]?(?:parameter)?value["']?[ ]{{0,8}}[:=>][ ]{{0,8}}
    {_FIELD}""",
    re.IGNORECASE | re.VERBOSE,
)
# The bullet or brace shows that this value does not belong to the name before it.
_VALUE_THEN_NAME = re.compile(
    rf"""(?:-\ |\{{\s{{0,40}})["']?value["']?:[ ]{{0,8}}{_FIELD}
    ,?\s{{0,40}}["']?(?:name|key)["']?:[ ]{{0,8}}["']?[\w./-]{{0,60}}?(?P<name>{_NAME})\b""",
    re.IGNORECASE | re.VERBOSE,
)
# Values that only refer to a secret or describe it: variables, paths, placeholders and types.
_REFERENCE = re.compile(
    r"""(?: \$[A-Z_][A-Z0-9_]* | \$[a-z_]+ | %\w+% | \$?[<{\[(=].* | \*+ | [xX.]{3,}
      | (?:~|\.{0,2})(?:/[a-z.][a-z0-9._-]*|/[A-Z][a-z]+)+/? | \w+://.*
      | [A-Za-z_.]+[(\[].* | [A-Z]+(?:_[A-Z0-9]+)+ | [a-z_]+(?:\.[A-Za-z_]+)+
      | (?i: your[_\ -].* | (?:\w+_)?(?:password|passwd|pwd|secret|token|key)
        | none | null | true | false | string | required | optional | unset | empty
        | (?:sha|md|aes|rsa|base|utf|pbkdf|argon|[hre]s)-?\d+[a-z]{0,3} )
    )""",
    re.VERBOSE,
)
_HYPHENATED = re.compile(r"(?:[A-Za-z]*\d{0,4}-)+(?:[a-z]+|v?\d{1,3})")
# "base64-encoded", "case-sensitive", "12-character", "8-64", "db-creds-v2"
_DESCRIPTION = re.compile(r".*-(?:[a-z]{2,}(?:ed|ive|ble)|only|long|v\d+)|[\d-]+-[a-z]*\d{0,3}")
_GENERATED = re.compile(r"(?=.*[A-Za-z])(?=.*\d)[\w!@#$%^&*+-]+|[A-Za-z]+(?:-[A-Za-z]+){3,}")
_TITLED = re.compile(r"[a-z]-[A-Z][a-z]")
_ADVICE = {"see", "ask", "use", "check", "look", "set", "optional", "none", "unknown"}
_LINE_END = re.compile(r"[ \t,;]*(?:\r?\n|$)")
_SEPARATORS = [re.compile(each) for each in (r"\|", r"\t", ",", ";", r"(?<! ) {2,}")]
_HEADING = re.compile(r"[^\W\d][\w#/ .()-]{0,30}|#|")
_LONGEST_ROW = 2000


def named_secrets(text: str) -> Iterator[Secret]:
    """Every secret that `text` names, in no particular order. They may overlap."""
    if _ANY_NAME.search(text.lower()):
        for find in (_several_words, _assigned, _in_pairs, _in_columns):
            yield from find(text)


def secret_name(label: str) -> str | None:
    """The end of `label` if that names a secret: `PASSWORD` for `DB_PASSWORD`."""
    match = _LAST_NAME.search(label[-_LONGEST_NAME:])
    return match[0] if match else None


def heads_secrets(line: str) -> bool:
    """True if `line` is the headings of a table, one of which names a secret."""
    return len(line) <= _LONGEST_ROW and bool(_headings(line, "")[2])


def kind_of(name: str, value: str, *, is_explicit: bool) -> str | None:
    """The kind of secret that `value` is, or None, as in "the password is required".

    `is_explicit` means that the value is quoted or assigned as in a configuration file, so even an
    ordinary word counts as a password.
    """
    if _REFERENCE.fullmatch(value):
        return None
    unlike_a_word = re.search(r"[\d!@#$%^&*+=]|[a-z][A-Z].*[a-z][A-Z]", value)
    if _PASSWORD.search(name):
        is_chosen = unlike_a_word or _is_passphrase(
            value.split("-"), 2 if _TITLED.search(value) else 3
        )
        return "password" if is_explicit or (is_chosen and len(value) >= 6) else None
    if name.lower() in ("pass", "pw", "pwd"):  # These are words and commands too.
        plausible = (unlike_a_word and len(value) >= 6) or (is_explicit and name == "PASS")
        return "password" if plausible and " " not in value else None
    long_enough = len(value) >= (8 if unlike_a_word else 16) and " " not in value
    return "secret" if long_enough and (unlike_a_word or is_explicit) else None


def _is_passphrase(words: list[str], fewest: int) -> bool:
    """True for a row of unrelated words. Prose has function words."""
    is_prose = any(word.lower() in STOP_WORDS for word in words)
    return len(words) >= fewest and not is_prose and not _describes(words)


def _describes(words: list[str]) -> bool:
    """True for words about a secret: "stored in…", "see the vault", "the key's passphrase"."""
    first = words[0].lower()
    is_verb = first.endswith(("ed", "ly")) or first in IRREGULAR or first in _ADVICE
    return is_verb or first in STOP_WORDS or any(map(secret_name, words))


def _several_words(text: str) -> Iterator[Secret]:
    """As in `passphrase: correct horse battery staple`."""
    for match in _SEVERAL_WORDS.finditer(text):
        words, is_expected = match["words"].split(), match["name"].lower() != "password"
        if match["sign"] and is_expected and words[0].islower():  # It may be a whole sentence.
            is_secret = not _describes(words)
        else:
            is_secret = _is_passphrase(words, 4)
        if is_secret:
            yield Secret(*match.span("words"), "password")


def _assigned(text: str) -> Iterator[Secret]:
    """As in `token=…`, "the password is …" and "with password …"."""
    at = 0
    while match := _ASSIGNED.search(text, at):
        group = "quoted" if match["quoted"] else "bare"
        if kind := _assigned_kind(match, match[group]):
            yield Secret(*match.span(group), kind)
            at = match.end(group)
        else:  # A harmless value may contain a secret: `token: "the password is hunter2"`.
            at = match.end("name")


def _assigned_kind(match: re.Match[str], value: str) -> str | None:
    name = match["name"]
    if match["gap"]:  # Nothing says that a value follows, so it must look like one.
        is_literal = match["quote"] in ("'", '"') and value == value.strip()
        is_literal &= name.isupper() or " " not in value or _is_passphrase(value.split(), 2)
        is_value = is_literal or (_GENERATED.fullmatch(value) and not _DESCRIPTION.fullmatch(value))
        is_password = _PASSWORD.search(name) and name != "passwd"  # A file and a command.
        return kind_of(name, value, is_explicit=is_literal) if is_value and is_password else None
    # `password: postgres` on a line of its own is configuration. In a sentence it is prose.
    ends_line = match["sign"] and _LINE_END.match(match.string, match.end())
    is_explicit = bool(match["quoted"] or match["sign"] == "=" or ends_line)
    # People make passwords of hyphenated words. Beside "token" or "secret", such words are a name.
    harmless = _DESCRIPTION if _PASSWORD.search(name) else _HYPHENATED
    if not is_explicit and not match["sign"] and harmless.fullmatch(value):
        return None
    return kind_of(name, value, is_explicit=is_explicit)


def _in_pairs(text: str) -> Iterator[Secret]:
    """As in `name: DB_PASSWORD` followed by `value: …`, in YAML, JSON, XML or HCL."""
    for match in (*_NAME_THEN_VALUE.finditer(text), *_VALUE_THEN_NAME.finditer(text)):
        group = "quoted" if match["quoted"] else "bare"
        if kind := kind_of(match["name"], match[group], is_explicit=True):
            yield Secret(*match.span(group), kind)


def _in_columns(text: str) -> Iterator[Secret]:
    """The cells below a heading such as "Password", in a Markdown, CSV or aligned table."""
    separator, width, names, above = _SEPARATORS[0], 0, dict[int, str](), ""
    for line in re.finditer(r"^.*", text, re.MULTILINE):
        row = line[0].rstrip() if len(line[0]) <= _LONGEST_ROW else ""
        if not re.search(r"\w", row) and "-" in row:  # The rule below the headings.
            continue
        cells = _cells(row, separator) if names else []
        if names and len(cells) == width:
            for column, name in names.items():
                start, value = cells[column]
                is_value = len(value) >= 4 and (
                    " " not in value or _is_passphrase(value.split(), 3)
                )
                if is_value and (kind := kind_of(name, value, is_explicit=True)):
                    yield Secret(line.start() + start, line.start() + start + len(value), kind)
        else:
            separator, width, names = _headings(row, above)
        above = row


def _headings(row: str, above: str) -> tuple[re.Pattern[str], int, dict[int, str]]:
    """If a table begins here: its separator, its width, and the secrets' names by column."""
    for separator in _SEPARATORS if _ANY_NAME.search(row.lower()) else ():
        labels = [label for _, label in _cells(row, separator)]
        is_first = len(labels) > 1 and len(_cells(above, separator)) != len(labels)
        # A list of arguments in code has commas too, but is indented or ends with one.
        is_code = separator.pattern in ",;" and re.search(r"^\s|[,;]$|^(?:from|import) ", row)
        if is_first and not is_code and all(map(_HEADING.fullmatch, labels)):
            names = {
                n: secret_name(label) for n, label in enumerate(labels) if label.count(" ") < 3
            }
            return separator, len(labels), {n: name for n, name in names.items() if name}
    return _SEPARATORS[0], 0, {}


def _cells(row: str, separator: re.Pattern[str]) -> list[tuple[int, str]]:
    """Each cell's offset and text, without the spaces, quotes and emphasis around it."""
    cells, at = [], 0
    for cell in separator.split(row.strip(" ")):
        value = cell.strip().removeprefix("**").removesuffix("**").strip("`\"'")
        at = row.index(cell, at)
        cells.append((at + cell.index(value), value))
        at += len(cell)
    return cells
