"""CSV tables that users write: manifests, lists of variants, and the paths of objects."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from omni_jax.errors import InputError, reading
from omni_jax.files import check_size

_MOST_BYTES = 100e6
_IGNORED = ("notes", "remarks", "comment")
"""Columns for the user's own words. Any other unknown column may be a misspelling."""


def read_table[T](path: Path, what: str, columns: Sequence[str], read_row: Callable[[dict[str, str]], T]) -> list[T]:
    """Apply `read_row` to each row's filled cells, by column. The first row that is not blank names the columns."""
    with reading(path, what):
        check_size(path, _MOST_BYTES)
        text = path.read_text(encoding="utf-8-sig")
        delimiter = max(",;\t", key=text.lstrip().partition("\n")[0].count)
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader if "".join(row).strip()]
        if len(rows) < 2:
            raise InputError(f"it needs a header and at least one row; the columns are {', '.join(columns)}")
        header = [re.sub(r"[ -]", "_", name.lower().lstrip("# ")) for name in rows[0][1]]
        check_names([name for name in header if name], (*columns, *_IGNORED), "column")

        def one(line: int, cells: list[str]) -> T:
            try:
                if any(cell for i, cell in enumerate(cells) if i >= len(header) or not header[i]):
                    raise InputError("it has a cell that is under no column")
                return read_row({name: cell for name, cell in zip(header, cells) if cell and name in columns})
            except InputError as error:
                raise InputError(f"line {line}: {error}") from None

        return [one(*row) for row in rows[1:]]


def check_names(names: Sequence[str], known: Sequence[str], what: str) -> None:
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"there is no {what} {unknown[0]!r}; the {what}s are {', '.join(known)}")
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"the {what} {repeated[0]} is given twice")


def flag(name: str, text: str) -> bool:
    words = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)
    if text.lower() not in words:
        raise InputError(f"{name} must be true or false, not {text!r}")
    return words[text.lower()]


def number(name: str, text: str) -> float:
    """A comma is a decimal mark: no value here runs to thousands."""
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise InputError(f"{name} must be a number, not {text!r}") from None
