"""Parses one ingredient line, such as "500 g flour, sifted", or keeps it as written."""

import re
from typing import Annotated

from msgspec import UNSET, Meta, Struct, UnsetType

from thoughtline import InvalidInput
from thoughtline_lifestyle.meals import units
from thoughtline_lifestyle.meals.names import only_describes, split_name
from thoughtline_lifestyle.meals.quantities import (
    NUMBER,
    Quantity,
    in_digits,
    plain,
    split_quantity,
)

MAX_LINE = 500
MAX_QUANTITY = 10**9
MAX_RANGE = 5
"""A range's upper end is at most this many times its lower. "2-15 oz" is a count and a size."""
HEADING = "Read as a heading, and left off the shopping list."

Amount = Annotated[float, Meta(gt=0, le=MAX_QUANTITY)]


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)


_BULLET = _pattern(r"^(?:\[[ x]?\] ?|\d+[.)] |[^\w(.~#]|\. )+")
_HEADING = _pattern(r"#+ \D+|\D+:|for [^\d:,]+|ingredients|topping|filling")
_ROUGHLY = r"(?:about|approx\w*\.?|around|roughly|ca\.|~|scant|generous|heap(?:ed|ing)|optional:) ?"
_PART_OF = _pattern(
    r"((?:[a-z,&-]+ ){0,5}(?:juice|zest|rind|peel|seeds|leaves|kernels|yolks?|whites?|flesh))"
    r" (?:of |from |(?=\d))(.+)"
)
_AMOUNT_LAST = _pattern(r"([^\d(]+?)( ?[:,=(-] ?| ?[x×] ?(?<![a-z]x)(?<![a-z]x )| )(\d.*)")
_SIZE = _pattern(
    r"(?:(?:extra|very)[ -])?(?:large|medium|med|lg|small|big|jumbo|heap(?:ed|ing)|level|scant"
    r"|rounded|generous|good|thick|thin|thumb|whole(?= \w+ (?:of )?garlic| garlic))"
    r"(?:[ -]sized?)?(?:,? (?:to |or )?|-to-|-(?=[lms]))"
)
_LENGTH = (
    rf"(?:{NUMBER})(?: ?(?:x|-|to|by) ?(?:{NUMBER}))?[ -]*(?:inch(?:es)?\b|in\b|cm\b|mm\b|[\"”])"
)
_LEADING_LENGTH = _pattern(rf"{_LENGTH}(?:/{_LENGTH})?(?:[ -](?:thick|long|wide))?\.? ?")
_BRACKETED_CONTAINER = _pattern(rf"^(\([^()]+) ((?:{'|'.join(units.CONTAINERS)})s?)\)")
# Numbers that belong to a product's name.
_NAMING = _pattern(
    rf"{_LENGTH}|[\d./-]+ ?%|\b00+\b|\b\d+[ -](?:spice|grain|up|bean|cheese|minute)\b|\b7up"
    r"|\b[a-z]+\d+\b(?<!x\d)|(?:no\.?|#|type|tipo) ?\d+|\b\d\d/\d\d\b"
)
_NUMBER_WORD = _pattern(
    r"\b(?:two|three|four|five|six|seven|eight|nine|ten|\w+teen|twenty|thirty|forty|fifty|dozen)"
    r"\b(?![ -](?:spice|cheese|bean|grain|inch))"
)
_ADDITION = _pattern(r"(?:\bplus|\+) ?(?:about |another |an? (?:extra|additional) )?\d")
_COUNT_AND_SIZE = 'its numbers may be a count and a size. If so, write them like "2 x 6 oz"'
_SEVERAL = "it may name several ingredients or amounts. Give each its own line"
_DOUBTS = [
    (_pattern(rf"^{_LENGTH}"), "it starts with a length, and no certain count"),
    (_pattern(r"^\d+ \d/\d+-[a-z]"), _COUNT_AND_SIZE),
    (_pattern(r"^\d+ \d{3} ?(?:g|ml)\b(?! (?:can|tin|jar|pack|bag|bottle|tub))"), _COUNT_AND_SIZE),
    (_pattern(r"^\d+-\d+[ -]?(?:oz|ounce)[^,(]*(?:fillet|steak|chop|breast)s"), _COUNT_AND_SIZE),
    (_pattern(r"^\d[^,(]* per (?:person|serving|head|portion)"), "its amount is for one person"),
    (_pattern(r"^\d[^,(]*(?: and (?:an?|one) (?!half)|, [a-z]+(?<!ed), [a-z]+(?<!ed)$)"), _SEVERAL),
]


class Ingredient(Struct, frozen=True, forbid_unknown_fields=True):
    name: Annotated[str, Meta(pattern=r"\S")]
    quantity: Amount | None = None
    """For a range, its upper end."""
    unit: str | None = None
    note: str | None = None
    at_least: Amount | UnsetType = UNSET
    """The lower end of a range."""
    container: str | UnsetType = UNSET
    container_size: Amount | UnsetType = UNSET
    """What one container holds, in `unit`."""
    warning: str | UnsetType = UNSET
    """Why the line is kept as written, in `name`."""


class _UnclearError(Exception):
    """The line cannot be read with certainty. The message says why."""


def parse_line(line: str) -> Ingredient:
    """Parse a line. One whose amount is unclear is kept as written, with a warning."""
    if len(line) > MAX_LINE:
        raise InvalidInput(f"An ingredient can have {MAX_LINE} characters. Give one at a time.")
    text = _BULLET.sub("", plain(line))
    if _HEADING.fullmatch(text.strip("*")):
        return Ingredient(line.strip(), warning=HEADING)
    try:
        return _parsed(text)
    except _UnclearError as reason:
        return Ingredient(line.strip(), warning=f"Kept as written, and not scaled: {reason}.")
    except InvalidInput as error:
        raise InvalidInput(f"In {line.strip()!r}: {error}") from None


def has_amount(name: str) -> bool:
    """True if there is a number in the name, other than one as in "2% milk" or "9-inch crust"."""
    return bool(re.search(r"\d", _NAMING.sub("", name)) or _NUMBER_WORD.search(name))


def _parsed(text: str) -> Ingredient:
    notes: list[str] = []
    text = _amount_first(text, notes)
    for doubt, reason in _DOUBTS:
        if doubt.search(text):
            raise _UnclearError(reason)
    quantity, rest = (None, text) if _NAMING.match(text) else split_quantity(text)
    quantity, container, rest = _with_unit(quantity, rest, notes)
    rest = re.sub(r"^(?:of (?:an? |the )?|an? )", "", rest, flags=re.I) if quantity else rest
    if quantity and quantity.unit and re.match(r"each\b", rest, re.IGNORECASE):
        raise _UnclearError(_SEVERAL)
    is_packed = bool(container or (quantity and quantity.unit in units.CONTAINERS))
    name, note = split_name(rest, is_list=not quantity, is_packed=is_packed)
    if not re.search(r"\w", name):
        raise InvalidInput('No ingredient is named. Write it like "500 g flour".')
    if alternative := quantity and re.search(r" (or \d.*)", name):
        name, note = name[: alternative.start()], f"{alternative[1]}, {note}".rstrip(", ")
    _check(quantity, name, note, rest)
    note = ", ".join(filter(None, [*notes, note]))
    if quantity is None:
        return Ingredient(name, note=note or None)
    name, unit = (name, quantity.unit) if quantity.unit else units.split_last_unit(name)
    kind, size = container or (UNSET, UNSET)
    at_least = quantity.at_least or UNSET
    return Ingredient(name, quantity.number, unit, note or None, at_least, kind, size)


def _amount_first(text: str, notes: list[str]) -> str:
    """Rewrite "juice of one lemon" or "spaghetti 200g" to start with the amount, in digits."""
    if roughly := re.match(_ROUGHLY, text, re.IGNORECASE):
        notes.append(roughly[0].strip(": "))
        text = text[roughly.end() :]
    part = _PART_OF.fullmatch(text)
    if part and _names_a_whole(part[2]):
        notes.append(part[1].lower())
        text = part[2]
    text = in_digits(text)
    if (last := _AMOUNT_LAST.fullmatch(text)) and not _NAMING.match(last[3]):
        quantity, rest = split_quantity(last[3])
        unit, after = units.split_unit(rest)
        amount = last[3][: len(last[3]) - len(after)].strip()
        after = after.strip().removeprefix(")" * ("(" in last[2]))
        is_marked = quantity and (quantity.unit or unit or last[2] != " ")
        if is_marked and re.match(r"$| ?[,(]", after) and "," not in last[1]:
            return f"{amount} {last[1]}{after}"
    return text


def _names_a_whole(text: str) -> bool:
    """True for the end of "seeds of 1 pod", and false for that of "chia seeds 1 cup"."""
    quantity, rest = split_quantity(in_digits(text))
    return bool(quantity and split_name(units.split_unit(rest)[1])[0])


def _with_unit(
    quantity: Quantity | None, text: str, notes: list[str]
) -> tuple[Quantity | None, tuple[str, float] | None, str]:
    """Read sizes, a container or a counting unit. Returns the container with what it holds."""
    if quantity is None:
        quantity, rest = _implied_one(text, notes)
        return quantity, None, rest
    if quantity.unit:
        kind, rest = _container(text)
        if not kind:
            return quantity, None, text
        if quantity.at_least and quantity.number > 2 * quantity.at_least:
            raise _UnclearError(_COUNT_AND_SIZE)
        return quantity, (kind, quantity.number), rest
    is_product = bool(re.match(r"[x×] ?\d", text))
    text = _without_sizes(re.sub(r"^(?:[x×](?: |(?=\d))|- ?|each |of (?:an? )?)", "", text), notes)
    text = _BRACKETED_CONTAINER.sub(r"\1) \2", text)
    size, rest = _leading_size(text)
    written = text[: len(text) - len(rest)].strip("() ")
    rest = _without_sizes(rest, notes)
    kind, content = _container(rest)
    if kind and not size and "total" not in content:
        size, content = _leading_size(content)
    if size and (kind or is_product):
        total = quantity._replace(unit=size.unit).times(size.number)
        return total, (kind, size.number) if kind else None, content
    notes += [written] if size else []
    unit, after = units.split_unit(rest)
    if unit and (units.is_measure(unit) or split_name(after)[0]) and after[:1] != ",":
        return quantity._replace(unit=unit), None, after.strip()
    return quantity, None, rest


def _implied_one(text: str, notes: list[str]) -> tuple[Quantity | None, str]:
    """Read "pinch salt" or "large can of beans" as one of that unit."""
    sizes: list[str] = []
    unsized = _without_sizes(text, sizes)
    unit, rest = units.split_unit(unsized)
    is_unit = unit in units.VAGUE or (unit and rest.lower().startswith(" of "))
    if is_unit and rest.strip() and not re.match(r"\w+s\b", unsized, re.IGNORECASE):
        notes += sizes
        return Quantity(1, unit), rest.strip()
    return None, text


def _without_sizes(text: str, notes: list[str]) -> str:
    start = text
    while size := _SIZE.match(text) or _LEADING_LENGTH.match(text):
        text = text[size.end() :]
    if start != text:
        notes.append(start[: len(start) - len(text)].strip(", "))
    return text


def _leading_size(text: str) -> tuple[Quantity | None, str]:
    """Split off a weight or a volume, as in "(14 oz each) beans" or "15-ounce can"."""
    size, rest = split_quantity(text.removeprefix("(").strip())
    end = re.match(r"(?:each|ea\.?)? ?\) ?" if text.startswith("(") else "", rest)
    return (size, rest[end.end() :]) if size and size.unit and end else (None, text)


def _container(text: str) -> tuple[str | None, str]:
    unit, rest = units.split_unit(text)
    if unit in units.CONTAINERS and re.match(r" ?[\w(]", rest):
        return unit, rest.strip()
    return None, text


def _check(quantity: Quantity | None, name: str, note: str, text: str) -> None:
    if quantity and not 0 < quantity.number <= MAX_QUANTITY:
        raise InvalidInput(
            f"The amount must be above 0, and at most {MAX_QUANTITY:,}. Correct or omit it."
        )
    lower = quantity.at_least if quantity else None
    if quantity and lower is not None and not lower < quantity.number <= lower * MAX_RANGE:
        raise _UnclearError("its two numbers may not be a range")
    if has_amount(name):
        raise _UnclearError('it has a number that may be an amount. Write it like "500 g flour"')
    if _ADDITION.search(note) or _lists_more(text):
        raise _UnclearError(_SEVERAL)
    if not quantity and re.search(r"\d", _NAMING.sub("", note)) and _measures(note):
        raise _UnclearError('its amount is in a remark. Write it like "500 g flour"')
    if only_describes(name) or (name.lower().rstrip("s") != "clove" and units.known(name)):
        raise _UnclearError("it seems to name no ingredient")


def _measures(text: str) -> bool:
    found = (split_quantity(text[at.start() :])[0] for at in re.finditer(r"\b\d", text))
    return any(each and each.unit for each in found)


def _lists_more(text: str) -> bool:
    """True for a text such as "eggs, 1 cup milk", in which another ingredient follows."""
    for part in re.split(r"[,;] (?:and )?", re.sub(r"\(.*\)", "", text))[1:]:
        quantity, rest = (None, "") if _NAMING.match(part) else split_quantity(part)
        is_remark = only_describes(rest) or re.match(r"(?:each|total|in|per|for|or)\b", rest)
        if quantity and not is_remark:
            return True
    return False
