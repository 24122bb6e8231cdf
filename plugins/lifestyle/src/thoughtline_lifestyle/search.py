"""Looks up records by name, ID or words."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import ClassVar, TypeVar

import Stemmer

from thoughtline import InvalidInput, NotFound
from thoughtline.plugin import Record, Rows

MATCHES_LISTED = 10
MIN_PHONE_DIGITS = 7

_PLAIN = str.maketrans("øłđħı’‘–‐", "oldhi''--")
_EMAIL = re.compile(r"(?<![\w.+'-])[\w.+'-]+@[\w-]+(?:\.[\w-]+)+")
_PHONE = re.compile(rf"(?<!\w)\+?\(?\d(?:[ ()./-]{{0,3}}\d){{{MIN_PHONE_DIGITS - 1},}}")
_TRADE_ENDING = re.compile(r"(?<=[a-z]{3})(?:i?ers?|ors?|ians?|e?ry)$")
_PUNCTUATION = ",.;:!?\"'()<>"
_ID = re.compile(r"[0-9a-f][0-9a-f-]{3,35}")


class NamedRecord(Record, frozen=True):
    noun: ClassVar[str]
    listed_by: ClassVar[str]
    """The tool that lists these records. With `noun`, it is used in error messages."""
    is_person: ClassVar[bool] = True
    """A person's name has no plural, and one word of it is not a full name."""

    name: str

    @property
    def detail(self) -> str | None:
        """Distinguishes records with the same name in an error message."""
        return None

    @property
    def addresses(self) -> tuple[str | None, ...]:
        """Email addresses and phone numbers, which identify the record as its name does."""
        return ()


_Named = TypeVar("_Named", bound=NamedRecord)


def folded(text: str) -> str:
    """Normalise case, accents and whitespace for comparison."""
    letters = (c for c in unicodedata.normalize("NFKD", text) if not "\u0300" <= c <= "\u036f")
    return " ".join("".join(letters).casefold().translate(_PLAIN).split())


def stems(text: str) -> tuple[str, ...]:
    """A key for comparing names, which is equal for "Tomatoes" and "tomato"."""
    return tuple(map(_stem, re.findall(r"\w+", folded(text)))) or (text,)


def contains(query: str | None, *texts: str | None) -> bool:
    """True if every term of the query occurs in the texts. An empty query always matches.

    A word matches a part of a word, or another form of itself. An email address matches only as a
    whole, and a phone number matches however it is punctuated.
    """
    if not (wanted := folded(query or "")):
        return True
    whole = " | ".join(folded(text) for text in texts if text)
    if not all(_has_email(address, whole) for address in _EMAIL.findall(wanted)):
        return False
    wanted = _PHONE.sub(lambda it: "" if _has_phone(it[0], whole) else it[0], wanted)
    words = [word.strip(_PUNCTUATION).removesuffix("'s") or word for word in wanted.split()]
    roots = {_root(word) for word in _words(whole)}
    unhyphenated = whole.replace("-", "")  # So that "tr80" and "TR-80" find each other.
    return all(word.replace("-", "") in unhyphenated or _root(word) in roots for word in words)


def among(wanted: str | None, labels: Iterable[str]) -> bool:
    """True if `wanted` is empty or equals one of the labels."""
    return not wanted or folded(wanted) in map(folded, labels)


def find_one(rows: Rows, kind: type[_Named], given: str) -> _Named:
    """Find a record by ID, address, name or words of its name, and refuse to pick among several.

    Words of the record's `detail` narrow a name down, as in "Sarah at Acme".
    """
    records, wanted = rows.all(kind), folded(given)
    terms = _words if kind.is_person else lambda text: {*stems(text)}
    words = terms(wanted)
    # "Sarah" may mean Sarah Chen, even if another contact was stored as just "Sarah".
    may_be_full_name = not kind.is_person or len(words) != 1

    def is_described(record: NamedRecord) -> bool:
        name, detail = terms(folded(record.name)), terms(folded(record.detail or ""))
        return bool(words & name) and words - {"at", "from", "in", "of", "the"} <= name | detail

    matches = (
        [each for each in records if wanted == each.id or _is_address(wanted, each)]
        or [each for each in records if may_be_full_name and wanted == folded(each.name)]
        or [each for each in records if words and words <= terms(folded(each.name))]
        or [each for each in records if _ID.fullmatch(wanted) and each.id.startswith(wanted)]
        or [each for each in records if is_described(each)]
    )
    if not matches:
        raise NotFound(f"There is no {kind.noun} {given[:80]!r}. {kind.listed_by} lists them.")
    if len(matches) > 1:
        listed = [
            f"{each.name} ({', '.join(filter(None, [each.detail, f'id {each.id[:8]}']))})"
            for each in matches[:MATCHES_LISTED]
        ]
        raise InvalidInput(
            f"{given[:80]!r} fits {len(matches)} records: {'; '.join(listed)}."
            " Which one do you mean? Give its id."
        )
    return matches[0]


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))


@lru_cache(maxsize=2**14)
def _stem(word: str) -> str:
    return str(Stemmer.Stemmer("english").stemWord(word))


def _root(word: str) -> str:
    """The stem, which here is also equal for a trade and its worker: "roofing" and "roofer"."""
    return _stem(_TRADE_ENDING.sub("ing", re.sub("ies$", "y", word)))


def _is_address(wanted: str, record: NamedRecord) -> bool:
    addresses = " | ".join(folded(each) for each in record.addresses if each)
    if email := _EMAIL.search(wanted):
        return _has_email(email[0], addresses)
    return bool(_PHONE.fullmatch(wanted)) and _has_phone(wanted, addresses)


def _has_email(address: str, text: str) -> bool:
    return address in _EMAIL.findall(text)


def _has_phone(number: str, text: str) -> bool:
    """True if the text has the number, where either may lack the country or area code."""
    wanted = _digits(number)
    return len(wanted) >= MIN_PHONE_DIGITS and any(
        wanted in stored or (len(stored) >= MIN_PHONE_DIGITS and wanted.endswith(stored))
        for stored in map(_digits, _PHONE.findall(text))
    )


def _digits(number: str) -> str:
    """A phone number's digits, without the zeros that are dialled only from some places."""
    return re.sub(r"\(0\)|\D", "", number).lstrip("0")
