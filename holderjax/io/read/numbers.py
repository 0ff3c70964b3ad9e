"""Numbers as people spell them in tables."""

import re
from collections.abc import Iterable
from typing import NamedTuple

MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-", "--", "?", "*", ".")
OTHER_MARK = {".": ",", ",": "."}


def _pattern(decimal: str, groups: str) -> re.Pattern[str]:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{groups}]\d{{3}})+)"
    mark = re.escape(decimal)
    sign, plain = r"[-+\u2212]?", rf"(?:\d+{mark}\d*|{mark}\d+)"
    # Fortran's D comes with a decimal mark or a sign. 12D3 is somebody's code.
    scientific = rf"{plain}(?:[eEdD]{sign}\d+)?|\d+(?:[eE]{sign}|[dD][-+])\d+"
    return re.compile(rf"{sign}(?:{scientific}|{whole}(?:{mark}\d*)?)")


AMOUNT = re.compile(r"[(<>~≤≥$€£ -]*([.,]?\d[\d.,]*) ?[^\d\s]{0,8}")
SPACERS = " '\u00a0\u202f\u2019"  # these only ever group thousands
PLAIN = {mark: _pattern(mark, SPACERS) for mark in OTHER_MARK}
GROUPED = {mark: _pattern(mark, SPACERS + other) for mark, other in OTHER_MARK.items()}
RESPELLING = {
    mark: str.maketrans(f"{mark}\u2212dD", ".-ee", SPACERS + other)
    for mark, other in OTHER_MARK.items()
}


class Spelling(NamedTuple):
    decimal: str = "."
    grouped: bool = False  # the other mark groups thousands


def is_number(cell: str) -> bool:
    """Under either decimal mark."""
    return any(pattern.fullmatch(cell.strip()) for pattern in GROUPED.values())


def is_amount(cell: str) -> bool:
    """A number, or one with a sign, unit or bracket attached: <5, 12 m, (636)."""
    return is_number(cell) or bool(
        (found := AMOUNT.fullmatch(cell.strip())) and is_number(found[1])
    )


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING


def is_text(cell: str) -> bool:
    return not (
        is_number(cell)
        or is_missing(cell)
        or cell.strip().lower().lstrip("+-") in ("inf", "infinity")
    )


def decimal_mark(cells: Iterable[str], commas_likely: bool) -> str:
    """The mark that the first telling cell shows. 1,234 does not tell; nor may 1.234."""
    unclear = None
    for cell in cells:
        if "," in cell or "." in cell:
            fits = [mark for mark, pattern in GROUPED.items() if pattern.fullmatch(cell.strip())]
            if len(fits) == 1:
                return fits[0]
            if fits and ("," in cell or commas_likely):
                unclear = unclear or cell
    if unclear:
        raise ValueError(
            f"{unclear!r} could hold a decimal mark or a thousands separator. "
            "Name the decimal mark with --decimal . or --decimal ,"
        )
    return "."


def respell(cell: str, spelling: Spelling) -> str | None:
    """The cell as Python writes numbers, or None if it is not one."""
    cell, (decimal, grouped) = cell.strip(), spelling
    # Beside a decimal mark, the other mark can only group thousands.
    pattern = (GROUPED if grouped or decimal in cell else PLAIN)[decimal]
    return cell.translate(RESPELLING[decimal]) if pattern.fullmatch(cell) else None
