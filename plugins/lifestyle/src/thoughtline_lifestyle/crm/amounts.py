"""Parses sums of money, such as "5,000", "€1.200,50" or "12k GBP"."""

import re

from thoughtline import InvalidInput
from thoughtline_lifestyle.days import question

_SIGNS = {"€": "EUR", "£": "GBP", "₹": "INR", "$": "$", "¥": "¥"}
"""Several currencies share the dollar and the yen sign, so those stay as they are."""
_FACTORS = {None: 1, "k": 10**3, "m": 10**6}
_CURRENCY = rf"[{''.join(_SIGNS)}]|[a-z]{{3}}"
_MONEY = re.compile(
    rf"(?P<before>{_CURRENCY})? ?(?P<number>\d[\d.,' ]*?) ?(?P<factor>[km])? ?"
    rf"(?P<after>{_CURRENCY})?"
)
_NUMBER = re.compile(
    r"(?P<whole>\d+|[1-9]\d{0,2}(?P<group>[,.' ])(?:\d{2,3}(?P=group))*\d{3})"
    r"(?:(?!(?P=group))[.,](?P<fraction>\d+))?"
)


def money(given: object, name: str) -> tuple[float, str | None]:
    """The amount, and its currency if the text names one."""
    if isinstance(given, int | float):
        return given, None
    text = " ".join(str(given)[:80].lower().split())
    parts = _MONEY.fullmatch(text)
    digits = parts["number"] if parts else ""
    if re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", digits):
        raise question(name, text, [digits.replace(".", ""), f"{float(digits):g}"])
    is_grouped = re.fullmatch(r"[1-9]\d{0,2},\d{3}", digits)
    number = _NUMBER.fullmatch(digits.replace(",", "") if is_grouped else digits)
    if not (parts and number):
        raise InvalidInput(f"{name} cannot be {text!r}. Write one amount, like 5000 or 5,000 EUR.")
    whole = re.sub(r"\D", "", number["whole"])
    amount = round(float(f"{whole}.{number['fraction'] or 0}") * _FACTORS[parts["factor"]], 6)
    currency = parts["after"] or parts["before"]
    return amount, currency_code(currency) if currency else None


def currency_code(text: str) -> str:
    return _SIGNS.get(text.strip(), text.strip().upper())
