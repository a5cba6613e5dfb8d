"""Cells that are a number with something written beside it, such as $50, 12 kg, 5 % or <0.1.

A column of them is a measurement, and must not be passed over as text. Only marks from these lists count,
since "4 Oak", "2 PM" and "12B" are no amounts.
"""

import re
from typing import NamedTuple

# \udc80-\udcff stand for bytes that are not UTF-8, such as a currency sign in an old code page.
_CURRENCY = (
    r"[A-Z]{0,2}\$|[£¥\u20a0-\u20c0\udc80-\udcff]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|Rs\.?|kr\.?|zł|Kč|円|元"
)
_MEASURE = (
    r"%|[°\udcb0] ?[CF]?|(?:[kcmµμn]?m|ft|in|mi)[²³23]?(?:/[sh])?|[kmµμ]?g(?:/d?[lL])?|t|lbs?|oz|m?[lL]|ha"
    r"|m?s|sec|min|h|hrs?|days?|years?|mph|[kMG]?(?:W|Wh|Hz)|[hk]?Pa|bar|dB|[kKMGT]B|ppm|kcal|px"
)
# These change what the number means, so a cell with one is reported and not read.
_DOUBT, _MULTIPLIER = "[<>≤≥~≈']", "[kKM]|bn"
_AMOUNT = re.compile(
    rf"(?:{_DOUBT}\s*)?[-+−(]?(?P<before>{_CURRENCY})?\s*\(?"
    r"(?P<number>[-+−]?\.?\d(?:[\d.,'’\s]{0,30}\d)?)\)?"
    rf"\s*(?:{_MULTIPLIER})??\s*(?P<after>{_CURRENCY}|{_MEASURE})?\)?"
)


class Amount(NamedTuple):
    number: str
    unit: str  # "" if the cell has only a mark that is not read


def amount_in(cell: str) -> Amount | None:
    """The cell's number and unit; None for text, and for a bare number."""
    match = _AMOUNT.fullmatch(cell)
    if not match or match["number"] in (cell, cell.lstrip("+-−")):
        return None
    return Amount(match["number"], match["before"] or match["after"] or "")


def is_currency(unit: str) -> bool:
    return re.fullmatch(_CURRENCY, unit) is not None
