"""Reads a number of servings, such as 4, "4-6" or "serves four"."""

import re
from typing import Annotated, Any

from msgspec import Meta

from thoughtline import InvalidInput
from thoughtline_lifestyle.meals.quantities import in_digits, plain, split_quantity

Servings = Annotated[float, Meta(gt=0, le=10_000)]
GivenServings = Annotated[Servings | str, Meta(description="Such as 4, or 4-6.")]

_LEAD = re.compile(r"^(?:(?:serves|servings|makes|feeds|yields?|for|about|approx\w*)[:.]? )+")
_PEOPLE = re.compile(r"(?:serving|portion|person|people|adult|guest)s?")


def servings_range(given: Any) -> tuple[Any, float | None]:
    """The number of servings, and the upper end if it is a range."""
    if not isinstance(given, str) or not given.strip():
        return given, None
    text = plain(given[:80]).lower().rstrip(".")
    quantity, rest = split_quantity(in_digits(_LEAD.sub("", text) + " "))
    # "Makes 12" may count muffins.
    counts_people = _PEOPLE.fullmatch(rest) if rest else not text.startswith(("makes", "yield"))
    is_valid = quantity and not quantity.unit and (quantity.at_least or 0) < quantity.number
    if not (quantity and is_valid and counts_people):
        raise InvalidInput(
            f"servings cannot be {given[:80]!r}. For how many people? Write it like 4, or 4-6."
        )
    return (quantity.at_least, quantity.number) if quantity.at_least else (quantity.number, None)
