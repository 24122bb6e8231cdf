"""Dates that recur yearly, stored as `1990-02-28`, or as `--02-28` if the year is unknown."""

from collections.abc import Iterator
from datetime import date
from typing import Annotated

from dateutil.relativedelta import relativedelta
from msgspec import Meta

from thoughtline import InvalidInput
from thoughtline_lifestyle.days import day, normalised, today, written

Anniversary = Annotated[str, Meta(description="Such as 1990-02-28, or 28 February.")]

_LEAP_YEAR = 2000


def anniversary(given: object, name: str, way: int = 1) -> str:
    """Parse a date that may lack its year. `way` is -1 if it cannot lie ahead."""
    text = str(given).strip()
    try:
        parts = written(normalised(text), name)
        if not parts or parts.year:
            return day(text, name, way).isoformat()
        return f"--{date(_LEAP_YEAR, parts.month, parts.day or 0):%m-%d}"
    except InvalidInput as error:
        cause = str(error)
    except ValueError:
        cause = f"{name} cannot be {text[:80]!r}. Write it like 28 February, or 1990-02-28."
    raise InvalidInput(f"It is not certain which day and month is meant. {cause}")


def birthday(given: object, name: str) -> str:
    stored = anniversary(given, name, -1)
    if stored > today().isoformat():
        raise InvalidInput(f"{name} is read as {stored}, which is ahead. Give its year in full.")
    return stored


def has_year(stored: str) -> bool:
    return not stored.startswith("--")


def first_occasion(stored: str) -> date:
    """The date itself. One without a year is put in a past leap year."""
    return date.fromisoformat(stored if has_year(stored) else f"{_LEAP_YEAR}{stored[1:]}")


def occasions(stored: str, first: date, last: date) -> Iterator[tuple[date, int | None]]:
    """Yield each occurrence with the years elapsed. 29 February is the 28th in non-leap years."""
    began = first_occasion(stored)
    for years in range(first.year - began.year, last.year - began.year + 1):
        falls_on = began + relativedelta(years=years)
        if first <= falls_on <= last and (years >= 0 or not has_year(stored)):
            yield falls_on, years if has_year(stored) else None
