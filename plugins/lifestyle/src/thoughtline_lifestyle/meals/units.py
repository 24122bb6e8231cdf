"""Kitchen units and their conversion. Cups, spoons and pints are US measures."""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from functools import cache
from typing import Any

# Only these units go to Pint, which would read "pinch" as a picoinch.
_MEASURES = {
    "mg": ("milligram", ""),
    "g": ("gram", "gr gm grm gramme"),
    "kg": ("kilogram", "kilo kilogramme"),
    "oz": ("ounce", ""),
    "lb": ("pound", ""),
    "ml": ("milliliter", "millilitre"),
    "cl": ("centiliter", "centilitre"),
    "dl": ("deciliter", "decilitre"),
    "l": ("liter", "litre ltr"),
    "tsp": ("teaspoon", "tspn teaspoonful"),
    "tbsp": ("tablespoon", "tbs tbl tblsp tbsn tb tablespoonful"),
    "fl oz": ("fluid_ounce", "floz"),
    "cup": ("cup", "c cupful"),
    "pint": ("pint", "pt"),
    "quart": ("quart", "qt"),
    "gallon": ("gallon", "gal"),
}
_WEIGHTS = "mg", "g", "kg", "oz", "lb"
_BY_CASE = {"T": "tbsp", "t": "tsp"}
_CONTAINERS = (
    "bag block bottle box can carton container envelope jar pack package packet pot pouch sachet"
    " tin tub tube"
)
_VAGUE = "bunch dash drizzle handful knob pinch splash sprig sprinkle squeeze"
CONTAINERS = frozenset(_CONTAINERS.split())
VAGUE = frozenset(_VAGUE.split())
"""Units that recipes use without a number."""
_PIECES = "brick bulb clove drop ear head piece punnet rasher sheet slice spear stalk stick"
_COUNTS = dict.fromkeys([*CONTAINERS, *VAGUE, *_PIECES.split()], ("", "")) | {
    "package": ("", "pkg"),
    "packet": ("", "pkt"),
}
_SAME = {"tin": "can", "packet": "pack", "package": "pack", "bulb": "head"}
_LAST_UNIT = re.compile(
    r"(.*garlic) (clove|bulb|head)s?|(.*celery) (stalk|stick|rib)s?|(.*cinnamon) (stick)s?"
    r"|(.+) (sprig|rasher|slice|stalk)s?",
    re.IGNORECASE,
)
_SPELLINGS = {
    spelling + plural: unit
    for unit, (name, others) in (_MEASURES | _COUNTS).items()
    for spelling in filter(None, [unit, name.replace("_", " "), *others.split()])
    for plural in ("", "s", "es")
    if plural != "es" or spelling.endswith(("ch", "sh", "x"))
}
_LONG_MEASURES = [each for each, unit in _SPELLINGS.items() if len(each) > 7 and unit in _MEASURES]


def known(spelling: str) -> str | None:
    """The canonical name of a unit, or None if the spelling is not recognised."""
    return _BY_CASE.get(spelling.rstrip(".")) or _SPELLINGS.get(
        " ".join(spelling.lower().replace(".", " ").split())
    )


def split_unit(text: str) -> tuple[str | None, str]:
    """Split a leading unit from the rest. A long unit's name may have a typo."""
    if rib := re.match(r"(?:rib|stick)s?(?= (?:of )?celery)", text, re.IGNORECASE):
        return "stalk", text[rib.end() :]
    if re.match(r"pot (?:roast|barley|stickers?)|bottle gourds?", text, re.IGNORECASE):
        return None, text
    word = re.match(r"(?:fl(?:uid)?\.? ?)?[a-z]+\b\.?(?:\(s\))?(?!-[a-z]|['’&])", text, re.I)
    if not word:
        return None, text
    spelling = word[0].removesuffix("(s)")
    unit = known(spelling)
    if not unit and len(spelling) > 7:
        close = get_close_matches(spelling.lower(), _LONG_MEASURES, 1, 0.88)
        unit = known(close[0]) if close else None
    return (unit, text[word.end() :]) if unit else (None, text)


def split_last_unit(name: str) -> tuple[str, str | None]:
    """Split "garlic cloves" into the name and the unit that "cloves of garlic" has."""
    if not (found := _LAST_UNIT.fullmatch(name)):
        return name, None
    name, unit = filter(None, found.groups())
    return name, "stalk" if name.lower().endswith("celery") else unit.lower()


def is_measure(unit: str | None) -> bool:
    return unit in _MEASURES


def dimension(unit: str | None) -> str | None:
    """Mass, volume or the counting unit. Only amounts of the same dimension can be added."""
    if unit in _MEASURES:
        return "mass" if unit in _WEIGHTS else "volume"
    return _SAME.get(unit or "", unit)


def converted(amount: float, unit: str | None, to: str | None) -> float:
    """Express an amount in another unit of the same dimension."""
    if unit == to or unit not in _MEASURES:
        return amount
    return float(_quantity(amount, unit).m_as(_MEASURES[str(to)][0]))


def total(amounts: Sequence[tuple[float, str | None]]) -> tuple[float, str | None]:
    """Add amounts, and express the sum in the largest of their units."""
    first = amounts[0][1]
    largest = max((unit for _, unit in amounts), key=lambda unit: converted(1, unit, first))
    return sum(converted(amount, unit, largest) for amount, unit in amounts), largest


def _quantity(amount: float, unit: str | None) -> Any:
    return _registry().Quantity(amount, _MEASURES[str(unit)][0])


@cache
def _registry() -> Any:
    import pint  # Slow to import, and most tools do not need it.

    return pint.UnitRegistry()
