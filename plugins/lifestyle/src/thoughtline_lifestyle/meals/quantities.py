"""Reads a quantity as recipes write it, such as "1½ cups", "two dozen" or "200g-250g"."""

import re
import unicodedata
from fractions import Fraction
from typing import NamedTuple

from thoughtline import InvalidInput
from thoughtline_lifestyle.meals import units

NUMBER = r"(?:\d+[ -])?\d+/\d+|\d*[.,]?\d+"

_NUMBER = re.compile(rf"(?:{NUMBER})(?![\d/%°]|[.,]\d| %)")
_TO = re.compile(r" ?(?:-|to\b|or\b) ?", re.IGNORECASE)
_OR = re.compile(r" ?(?:/|\||or\b) ?", re.IGNORECASE)
_PLUS = re.compile(r" ?(?:\(.*?\) )?(?:\+|plus\b|and\b|&) ?", re.IGNORECASE)
_COUNTING = "one two three four five six seven eight nine ten eleven twelve"
_WHOLE = {word: str(n) for n, word in enumerate(_COUNTING.split(), 1)}
_PARTS = {"half": 2, "third": 3, "quarter": 4, "eighth": 8}
_SPELLED = re.compile(
    rf"(?:(?:(?P<whole>{'|'.join(_WHOLE)}|\d+) and )?(?:(?P<parts>an?|one|two|three)[ -])?"
    rf"(?P<part>{'|'.join(_PARTS)})s?(?! (?:and|&|fat) )(?: of)?(?: an?)?"
    rf"|(?P<couple>(?:a )?couple(?: of)?)|(?P<number>{'|'.join(_WHOLE)}|an?))"
    r"(?= (?!spice|few|little|bit|lot))",
    re.IGNORECASE,
)


class Quantity(NamedTuple):
    number: float
    """For a range, its upper end."""
    unit: str | None = None
    at_least: float | None = None
    """The lower end of a range."""

    def times(self, factor: float) -> "Quantity":
        return Quantity(self.number * factor, self.unit, self.at_least and self.at_least * factor)


def plain(line: str) -> str:
    """Write fractions and dashes in ASCII, and drop invisible characters and extra spaces."""
    text = "".join(map(_plain_character, line))
    text = re.sub(r"(?<=\d) / (?=\d+\b(?![./]))(?<!\d\d / )", "/", " ".join(text.split()))
    return re.sub(r"(?<![/\d])(\d+) ?(?:and|&|-) (?=\d/\d+ (?!\d))", r"\1 ", text)


def in_digits(text: str) -> str:
    """Replace a leading number word, as in "half an onion" or "two to three eggs"."""
    if word := _SPELLED.match(text):
        said = {name: (value or "").lower() for name, value in word.groupdict().items()}
        number = "2" if said["couple"] else _WHOLE.get(said["number"], "1")
        if said["part"]:
            whole = _WHOLE.get(said["whole"], said["whole"])
            number = f"{whole} {_WHOLE.get(said['parts'], 1)}/{_PARTS[said['part']]}".strip()
        text = number + text[word.end() :]
    upper = rf"^(\d+ (?:to|or) )({'|'.join(_WHOLE)})\b"
    return re.sub(upper, lambda it: it[1] + _WHOLE[it[2]], text)


def split_quantity(text: str) -> tuple[Quantity | None, str]:
    """Split a leading quantity from the rest. Its unit, if any, is a weight or a volume."""
    first, rest = _single(text)
    if first is None:
        return None, text
    second, after = _after(_TO, rest)
    if second and not first.unit and first.number != second.number:
        first, rest = second._replace(at_least=first.number), after
    elif second and _alike(first, second) and not _OR.match(rest):
        lower = units.converted(first.number, first.unit, second.unit)
        first, rest = second._replace(at_least=lower), after
    first, rest = _with_addition(first, rest)
    while first.unit and (same := _after(_OR, rest))[0] and same[0].unit:  # As in "110 g / 4 oz".
        rest = _with_addition(same[0], same[1])[1]
    return first, rest.strip()


def _with_addition(first: Quantity, text: str) -> tuple[Quantity, str]:
    """Add what follows in "1 lb 4 oz" or "1 cup plus 2 tbsp"."""
    if first.unit and (half := re.match(r" and a half\b", text)):
        return first._replace(number=first.number + 0.5), text[half.end() :]
    more, rest = _after(_PLUS, text)
    if not more:
        more, rest = _single(text.strip())
        if not (more and _alike(first, more) and units.converted(1, first.unit, more.unit) > 1):
            return first, text
    if first.at_least or not (_alike(first, more) or (more.unit and not first.unit)):
        return first, text
    parts = [(first.number, first.unit or more.unit), (more.number, more.unit)]
    return Quantity(*units.total(parts)), rest


def _alike(one: Quantity, other: Quantity) -> bool:
    return bool(one.unit) and units.dimension(one.unit) == units.dimension(other.unit)


def _after(joint: re.Pattern[str], text: str) -> tuple[Quantity | None, str]:
    found = joint.match(text)
    return _single(text[found.end() :]) if found else (None, text)


def _single(text: str) -> tuple[Quantity | None, str]:
    if not (found := _NUMBER.match(text)):
        return None, text
    number, rest = _number(found[0]), text[found.end() :]
    if dozen := re.match(r" dozen\b", rest, re.IGNORECASE):
        return Quantity(number * 12), rest[dozen.end() :]
    unit, after = units.split_unit(rest.lstrip(" -"))
    if units.is_measure(unit):
        return Quantity(number, unit), after
    is_in_a_word = re.match(r"(?!x\b|x\d|cm|mm|in|to\b)[^\W\d]", rest) and not unit
    return (None, text) if is_in_a_word else (Quantity(number), rest)


def _number(text: str) -> float:
    choices = None
    if parts := re.fullmatch(r"([1-9]\d*)(?:,(\d{3})|\.(\d\d0))", text):
        digits = parts[2] or parts[3]
        choices = f"{parts[1]}{digits} or {float(f'{parts[1]}.{digits}'):g}"
    elif parts := re.fullmatch(r"([1-9])([1-3])/([2-4])", text):
        choices = f"{parts[1]} {parts[2]}/{parts[3]} or {float(Fraction(text)):g}"
    if choices:
        raise InvalidInput(f"Is {text} meant as {choices}? Write it like one of these.")
    if len(text) >= 20 or ("/" in text and not int(text.rpartition("/")[2])):
        raise InvalidInput(f"{text[:80]} is not an amount. Write it like 1500 or 1.5.")
    return float(sum(map(Fraction, re.split("[ -]", text.replace(",", ".")))))


def _plain_character(character: str) -> str:
    category, simple = unicodedata.category(character), unicodedata.normalize("NFKC", character)
    if "⁄" in simple:
        return " " * (len(simple) > 1) + simple.replace("⁄", "/")
    return {"Cf": "", "Pd": "-"}.get(category, character)
