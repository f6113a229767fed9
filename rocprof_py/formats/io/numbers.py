"""Numbers as profilers, databases and spreadsheets spell them, made exact or refused, never guessed."""

from __future__ import annotations

import contextlib
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from rocprof_py.formats.io.input_file import Source
from rocprof_py.trace import columns
from rocprof_py.trace.columns import Array, Mask
from rocprof_py.trace.losses import Lost
from rocprof_py.trace.model import make_table
from rocprof_py.trace.schema import COLUMNS, REAL, TEXT, TIME_COLUMNS
from rocprof_py.trace.totals import timed

Floats = npt.NDArray[np.float64]

_MISSING = frozenset(
    {"", "-", "none", "null", "nan", "-nan", "na", "n/a", "#n/a", "inf", "-inf", "nil", "(nil)"}
)
_NUMBER = re.compile(r"[-+]?(?:\d{1,40}\.?\d{0,40}|\.\d{1,40})(?:[eE][-+]?\d{1,3})?", re.ASCII)
_HEX = re.compile(r"0[xX][0-9a-fA-F]{1,16}")
_LABELLED = re.compile(r"(?i)(?:agent|gpu|cpu|stream|queue)[ _-]?(\d{1,18})")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?:([,. '’\u00a0\u202f\u2009])\d{3})(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_PUNCTUATED = re.compile(r"[-+]?[\d.,' \u00a0\u202f]*\d([.,])\d+(?:[eE][-+]?\d+)?")


def is_blank(cell: str) -> bool:
    return cell.strip().lower() in _MISSING


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that these cells prove to be the decimal one. `1,234` proves nothing."""
    for cell in map(str.strip, cells):
        if (found := _PUNCTUATED.fullmatch(cell)) and not _EITHER.fullmatch(cell):
            last = found[1]
            return last if cell.count(last) == 1 else {".": ",", ",": "."}[last]
    return None


def _cast(values: Array, kind: pa.DataType) -> Array:
    """Arrow words an error for every value that fails, so the first is tried alone."""
    if pa.types.is_string(values.type):
        values[:1].cast(kind)
    return values.cast(kind)


def _without_point_zero(values: Array) -> Array:
    return pc.replace_substring_regex(values, r"\.0$", "")


@dataclass
class Converter:
    """Turns raw columns into a table of the schema, counting what it has to drop."""

    source: Source
    decimal_mark: str | None = "."
    carries: bool = True
    """Whether fractions of a nanosecond go on to other rows, or each duration is rounded alone."""
    _owed_ns: float = 0.0

    def table(self, name: str, raw: dict[str, Any], lines: columns.Ints | None = None) -> pa.Table:
        """A row with a bad value in a column of the schema is skipped. A bad counter is left empty."""
        converted: dict[str, Any] = {}
        damaged: dict[str, Mask] = {}
        fractions: dict[str, Floats | None] = {}
        for column, values in raw.items():
            spec = COLUMNS[name].get(column)
            if not isinstance(values, pa.Array | pa.ChunkedArray) or (
                spec and spec.type in (TEXT, pa.bool_())
            ):
                converted[column] = values
                continue
            if spec and spec.type != REAL:
                converted[column], damaged[column], fractions[column] = self.integers(
                    values, spec.type, is_time=column in TIME_COLUMNS
                )
            else:
                converted[column] = self.counter(values, lines)
        table = make_table(name, converted)
        if any(fractions.get(key) is not None for key in ("begin_ns", "end_ns")):
            begin, end = (
                0 if (part := fractions.get(key)) is None else part for key in ("begin_ns", "end_ns")
            )
            carried = self.carried(np.where(timed(table), end - begin, 0), table["name"])
            table = columns.with_columns(table, end_ns=pc.add(table["end_ns"], pa.array(carried)))
        kept = np.ones(table.num_rows, np.bool_)
        for column, bad in damaged.items():
            if (bad := bad & kept).any():
                first = None if lines is None else int(lines[bad][0])
                self.source.note(
                    Lost.DAMAGED_RECORDS,
                    f"skipped {{}} record(s) whose {column} is not a valid number",
                    int(bad.sum()),
                    first,
                )
                kept &= ~bad
        return columns.select(table, kept)

    def carried(self, fractions_ns: Floats, names: Array) -> columns.Ints:
        """Whole nanoseconds to add to rounded durations, so that their sums keep the fractions.

        Each fraction goes on to the next event of its name, and the last of one name to the next name.
        """
        if not self.carries:
            return np.rint(fractions_ns).astype(np.int64)
        order = np.argsort(columns.codes(names)[0], kind="stable")
        owed = self._owed_ns + np.cumsum(fractions_ns[order])
        paid = np.rint(owed).astype(np.int64)
        self._owed_ns = float(owed[-1] - paid[-1])
        carried = np.empty(len(order), np.int64)
        carried[order] = np.diff(paid, prepend=0)
        return carried

    def integers(
        self, values: Array, kind: pa.DataType, *, is_time: bool = False
    ) -> tuple[Array, Mask, Floats | None]:
        """The values as `kind`, which of them are not numbers in its range, and any fractions rounded off."""
        none_bad = np.zeros(len(values), np.bool_)
        if kind == pa.uint64() and values.type == pa.int64():
            return columns.whole(values).view(kind), none_bad, None
        with contextlib.suppress(pa.ArrowException):
            return _cast(values, kind), none_bad, None
        with contextlib.suppress(pa.ArrowException):
            _without_point_zero(values[:1]).cast(kind)
            return _without_point_zero(values).cast(kind), none_bad, None
        limits = np.iinfo(kind.to_pandas_dtype())
        encoded = columns.whole(values).cast(pa.string()).dictionary_encode()
        parsed: list[int | None] = []
        bad, fractions = [], []
        for cell in encoded.dictionary.to_pylist():
            number = self._parse(cell, whole=True)
            if is_time and isinstance(number, Decimal) and int(number.as_tuple().exponent) > 1:
                self.source.note(
                    Lost.ROUNDED_TIMES,
                    f"timestamps were rounded to {len(number.as_tuple().digits)} digits, as a "
                    "spreadsheet does, "
                    "so durations are unknown; use the file that the profiler wrote",
                )
                number = None
            fits = isinstance(number, Decimal) and limits.min <= number <= limits.max
            parsed.append(round(number) if isinstance(number, Decimal) and fits else None)
            bad.append(number is not None and not fits)
            fractions.append(float(number - round(number)) if isinstance(number, Decimal) and fits else 0.0)
        return (
            pa.array(parsed, kind).take(encoded.indices),
            columns.flags(pa.array(bad, pa.bool_()).take(encoded.indices)),
            np.append(fractions, 0)[columns.ints(encoded.indices)] if any(fractions) else None,
        )

    def counter(self, values: Array, lines: columns.Ints | None = None) -> Array:
        """Integers if they are all spelt so, otherwise floats."""
        if not pa.types.is_string(values.type):
            return values
        for kind in (pa.int64(), pa.float64()) if self.decimal_mark != "," else (pa.int64(),):
            try:
                numbers = _cast(values, kind)
            except pa.ArrowInvalid:
                continue
            return numbers if kind == pa.int64() else pc.if_else(pc.is_finite(numbers), numbers, None)
        encoded = columns.whole(values).dictionary_encode()
        parsed = [self._parse(cell, whole=False) for cell in encoded.dictionary.to_pylist()]
        bad = columns.flags(
            pa.array([isinstance(number, str) for number in parsed], pa.bool_()).take(encoded.indices)
        )
        if bad.any():
            first = None if lines is None else int(lines[bad][0])
            self.source.note(
                Lost.DAMAGED_VALUES,
                "{} counter value(s) are not numbers, and were left empty",
                int(bad.sum()),
                first,
            )
        numbers = [number if isinstance(number, Decimal) else None for number in parsed]
        if all(
            number is None or (number.as_tuple().exponent == 0 and abs(number) < 2**63) for number in numbers
        ):
            return pa.array([None if number is None else int(number) for number in numbers], pa.int64()).take(
                encoded.indices
            )
        floats = pa.array([None if number is None else float(number) for number in numbers], pa.float64())
        return pc.if_else(pc.is_finite(floats), floats, None).take(encoded.indices)

    def _parse(self, cell: str, *, whole: bool) -> Decimal | str | None:
        """The number, None for a blank, or the text if it is neither."""
        cell = unicodedata.normalize("NFKC", cell).strip().lstrip("'=").strip('"').replace("−", "-")
        if is_blank(cell):
            return None
        if _HEX.fullmatch(cell):
            return Decimal(int(cell, 16))
        if labelled := _LABELLED.fullmatch(cell):
            return Decimal(labelled[1])
        grouped = _GROUPED.fullmatch(cell)
        if grouped and (not _EITHER.fullmatch(cell) or self._is_grouping(cell, grouped[1], whole)):
            cell = cell.replace(grouped[1], "")
        cell = cell.replace(",", ".")
        return Decimal(cell) if _NUMBER.fullmatch(cell) else cell

    def _is_grouping(self, cell: str, mark: str, whole: bool) -> bool:
        if self.decimal_mark is not None:
            return mark != self.decimal_mark
        if whole and not cell.endswith("000"):
            return True
        if mark == "." and not whole:
            return False
        raise self.source.error(
            f"the value {cell} may have a decimal mark or a thousands separator, and no other tells which",
            remedy="Use the file that the profiler wrote, or save it with decimal points and no separators.",
        )
