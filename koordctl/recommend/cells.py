"""Numbers as spreadsheets write them."""

import re
from collections.abc import Iterable

_SPACES = re.compile(r"(?<=[0-9])[ '\u00a0\u202f\u2019](?=[0-9]{3})")
_EXPONENT = r"(?:[eE][-+]?[0-9]{1,3})?"
_FORMS = {
    mark: re.compile(
        rf"\+?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:\{group}[0-9]{{3}})+)(?:\{mark}[0-9]*)?|\{mark}[0-9]+){_EXPONENT}"
    )
    for mark, group in ((".", ","), (",", "."))
}
_LONGEST = 64


def _plain(cell: str) -> str:
    return _SPACES.sub("", cell.strip().removeprefix("'"))


def decimal_mark(cells: Iterable[str], *, likely: str | None) -> str | None:
    """That of the first number which can be read in only one way. 1.234 and 1,234 can be read in two."""
    for cell in cells:
        if len(cell) <= _LONGEST and ("." in cell or "," in cell):
            fitting = [mark for mark, form in _FORMS.items() if form.fullmatch(_plain(cell))]
            if len(fitting) == 1:
                return fitting[0]
    return likely


def number(cell: str, mark: str | None) -> float:
    """Raises ValueError, with the rest of a sentence about the cell."""
    text = cell if cell.isdigit() or len(cell) > _LONGEST else _plain(cell)
    if not text:
        raise ValueError("is empty; for a gap, leave out the row")
    if mark is None and ("." in text or "," in text) and all(form.fullmatch(text) for form in _FORMS.values()):
        raise ValueError("may have a decimal mark or a thousands separator; write it without the latter, or as 1.2340")
    if len(text) > _LONGEST or not _FORMS[mark or "."].fullmatch(text):
        other = mark and len(text) <= _LONGEST and any(form.fullmatch(text) for form in _FORMS.values())
        raise ValueError(
            "has another decimal mark than the numbers before it" if other else "is not a number from 0 up"
        )
    return float(text.replace(".", "").replace(",", ".") if mark == "," else text.replace(",", ""))
