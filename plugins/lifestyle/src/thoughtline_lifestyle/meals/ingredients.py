"""A recipe's ingredients, given as lines or as objects."""

from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from thoughtline import InvalidInput
from thoughtline_lifestyle.meals import units
from thoughtline_lifestyle.meals.lines import Ingredient as Ingredient
from thoughtline_lifestyle.meals.lines import has_amount, parse_line
from thoughtline_lifestyle.meals.names import only_describes, split_name
from thoughtline_lifestyle.search import stems


def ingredients(given: Any, name: str) -> list[Any]:
    """Read ingredients. A text with several lines gives one for each."""
    several = [given] if isinstance(given, str | dict) else given
    try:
        found = msgspec.convert(msgspec.to_builtins(several), list[str | Ingredient], strict=False)
    except msgspec.ValidationError as error:
        raise InvalidInput(f'{name}: {error}. Write each like "500 g flour".') from None
    read = []
    for each in found:
        if isinstance(each, str):
            read += [parse_line(line) for line in each.splitlines() if line.strip()]
        else:
            unit = each.unit and (units.known(each.unit) or each.unit.strip().lower())
            read.append(replace(each, name=each.name.strip(), unit=unit or None))
    return [msgspec.to_builtins(each) for each in read]


def normalised(it: Ingredient) -> Ingredient:
    """An ingredient as its line would be read, so that equal ones can be added up.

    This matters for one that was given as an object, or that an earlier release stored. Those may
    have a name such as "garlic cloves", "spaghetti 200g" or "bone-in".
    """
    if it.warning or it.container:
        return it
    if has_amount(it.name) or (it.note and only_describes(it.name)):
        amount = f"{it.quantity:.10g} {it.unit or ''}" if it.quantity else ""
        rest = f", {it.note}" if only_describes(it.name) else f" ({it.note})"
        with suppress(InvalidInput):
            again = parse_line(f"{amount} {it.name}{rest if it.note else ''}")
            if not (again.warning and it.quantity):
                return again
        return replace(it, warning="Its name has a number that was not scaled.")
    name, note = split_name(it.name, is_list=True, is_packed=it.unit in units.CONTAINERS)
    if not name or only_describes(name):
        return it
    name, unit = units.split_last_unit(name) if it.quantity and not it.unit else (name, it.unit)
    note = ", ".join(filter(None, [note, it.note]))
    return replace(it, name=name, unit=unit and (units.known(unit) or unit), note=note or None)


def is_called(ingredient: Ingredient, name: str) -> bool:
    """True if all words of the name are in the ingredient, and at least one is in its name."""
    it, wanted = normalised(ingredient), {*stems(name)}
    whole = " ".join(filter(None, [it.name, it.unit, it.container or None, it.note]))
    return wanted <= {*stems(whole)} and not wanted.isdisjoint(stems(it.name))
