"""A CSV file as columns of text, whatever a spreadsheet or an editor has done to it."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.csv

from rocprof_py.formats.io import formulas, numbers
from rocprof_py.formats.io.input_file import HEAD_BYTES, MAX_DAMAGED_RECORDS, Source
from rocprof_py.trace import columns
from rocprof_py.trace.columns import Array, Ints
from rocprof_py.trace.losses import Lost

_DELIMITERS = ",;\t|"
_MAX_TITLE_LINES = 50
_MAX_COLUMNS = 20_000
_SHORT_LINE_BYTES = 32
"""Where the mean line is shorter, blank lines are worth taking out before parsing."""


@lru_cache(maxsize=_MAX_COLUMNS)
def key(heading: str) -> str:
    """A heading without its case, spacing and punctuation, on which releases and editors disagree."""
    return re.sub(r"[^a-z0-9]", "", heading.lower())


def split(line: str, delimiter: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return []


@dataclass(frozen=True)
class Batch:
    cells: dict[str, Array]
    """Text by heading. An empty cell is null."""
    lines: Ints

    def pick(self, aliases: dict[str, str]) -> dict[str, Array]:
        """The columns whose keys are in `aliases`, under the names that it gives. The leftmost wins."""
        return {
            aliases[key(name)]: cells for name, cells in reversed(self.cells.items()) if key(name) in aliases
        }


@dataclass(frozen=True)
class Sheet:
    source: Source
    header: list[str]
    header_line: int
    delimiter: str
    decimal_mark: str | None
    padded: bool
    """Whether spaces follow the delimiters."""

    @property
    def keys(self) -> set[str]:
        return set(map(key, self.header))

    def batches(self) -> Iterator[Batch]:
        """Rows of the wrong length are skipped and counted, so that no value lands in another's column."""
        for lines, text in self._filled_blocks():
            yield self._parse(text, lines)

    def small_rows(self) -> Iterator[tuple[int, list[str]]]:
        """Rows of any length with their line numbers, for files of a few thousand lines."""
        for lines, text in self._filled_blocks():
            rows = io.StringIO(text.decode().replace("\0", ""))
            reader = csv.reader(rows, delimiter=self.delimiter, skipinitialspace=self.padded)
            for row in reader:
                if any(cell.strip() for cell in row):
                    yield int(lines[reader.line_num - 1]), row

    def records(self) -> list[dict[str, str]]:
        keys = list(map(key, self.header))
        return [dict(zip(keys, map(str.strip, row), strict=False)) for _, row in self.small_rows()]

    def _filled_blocks(self) -> Iterator[tuple[Ints, bytes]]:
        """The body in blocks, with each line's number. A blank line costs the parser as much as a row."""
        for first_line, text in self._body():
            count = np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n"))
            if count * _SHORT_LINE_BYTES > len(text):
                offsets, text = self._without_blank_lines(text)
            else:
                offsets = np.arange(count + 1)
            if text.strip():
                yield first_line + offsets, text

    def _without_blank_lines(self, text: bytes) -> tuple[Ints, bytes]:
        """Which lines are left, and their text. Those within a quoted cell stay."""
        blank = re.compile(rb"^[ \t\n%b]*\n" % re.escape(self.delimiter.encode()), re.MULTILINE)
        pieces: list[bytes] = []
        offsets: list[int] = []
        start = seen = quotes = line = 0
        for begin, end in (run.span() for run in blank.finditer(text)):
            quotes, seen = quotes + text.count(b'"', seen, begin), end
            if not quotes % 2:
                pieces.append(text[start:begin])
                offsets += range(line, line + pieces[-1].count(b"\n"))
                start, line = end, line + text.count(b"\n", start, end)
        offsets += range(line, line + text.count(b"\n", start) + 1)
        return np.array(offsets), b"".join((*pieces, text[start:]))

    def _body(self) -> Iterator[tuple[int, bytes]]:
        """The text below the header, in blocks that do not end within a quoted cell."""
        held, held_line = b"", 0
        for first_line, text in self.source.text_blocks():
            if (above := self.header_line + 1 - first_line) > 0:
                text = b"".join(text.split(b"\n", above)[above:])
                first_line += above
            if not held and text.count(b'"') % 2:
                held, held_line = text, first_line
            elif held or text:
                yield held_line if held else first_line, self._without_stray_quotes(held + text, held_line)
                held = b""
        if held:
            yield held_line, self._without_stray_quotes(held, held_line)

    def _without_stray_quotes(self, text: bytes, first_line: int) -> bytes:
        """A quote that never closes would swallow the rows after it."""
        if text.count(b'"') % 2 == 0:
            return text
        lines = text.split(b"\n")
        stray = [number for number, line in enumerate(lines) if line.count(b'"') % 2]
        self.source.skipped(len(stray), first_line + stray[0])
        for number in stray:
            lines[number] = b""
        return b"\n".join(lines)

    def _parse(self, text: bytes, lines: Ints) -> Batch:
        delimiter = self.delimiter.encode()
        if self.padded:
            text = re.sub(rb'("[^"]*")|(?:(?<! ) ++)?(%b) *' % re.escape(delimiter), rb"\1\2", text)
        table, wrong = self._read(text, lines)
        if any(row.text.rstrip().endswith(self.delimiter) for row in wrong):
            # Editors add and drop empty cells at the ends of rows. Only the added ones can be told from
            # damage.
            text = b"\n".join(self._trimmed(line) for line in text.split(b"\n"))
            table, wrong = self._read(text, lines)
        offsets = np.delete(np.arange(table.num_rows + len(wrong)), [row.number - 1 for row in wrong])
        self._count(wrong, lines)
        filled = np.zeros(table.num_rows, np.int64)
        for column in table.columns:
            filled += columns.present(column)
            if filled.min(initial=2) > 1:
                break
        if (filled == 1).any():
            self.source.skipped(int((filled == 1).sum()), int(lines[offsets[filled == 1][0]]))
        table = table.filter(filled > 1) if filled.min(initial=2) < 2 else table
        cells: dict[str, Array] = {}
        for heading, column in zip(self.header, table.columns, strict=True):
            if heading:
                cells.setdefault(heading, columns.whole(column))
        return Batch(cells, lines[offsets[filled > 1]])

    def _count(self, wrong: list[pyarrow.csv.InvalidRow], lines: Ints) -> None:
        if damaged := [row.number for row in wrong if row.text.strip(f"{self.delimiter} \t")]:
            problem = f"skipped {{}} row(s) that do not have the header's {len(self.header)} columns"
            self.source.note(Lost.DAMAGED_RECORDS, problem, len(damaged), int(lines[damaged[0] - 1]))

    def _trimmed(self, line: bytes) -> bytes:
        delimiter = self.delimiter.encode()
        if not line.rstrip().endswith(delimiter):
            return line
        extra = len(split(line.decode(), self.delimiter)) - len(self.header)
        return line.rstrip().removesuffix(delimiter * extra) if extra > 0 else line

    def _read(self, text: bytes, lines: Ints) -> tuple[pa.Table, list[pyarrow.csv.InvalidRow]]:
        wrong: list[pyarrow.csv.InvalidRow] = []
        hopeless = 0

        def skip(row: pyarrow.csv.InvalidRow) -> str:
            nonlocal hopeless
            wrong.append(row)
            hopeless += row.text.rstrip()[-1:] not in ("", self.delimiter)
            return "skip" if hopeless <= MAX_DAMAGED_RECORDS else "error"

        try:
            return self._table(text, skip), wrong
        except pa.ArrowInvalid:
            self._count(wrong, lines)
            raise

    def _table(self, text: bytes, on_wrong_length: Callable[[pyarrow.csv.InvalidRow], str]) -> pa.Table:
        names = [str(position) for position in range(len(self.header))]
        return pyarrow.csv.read_csv(
            pa.BufferReader(text if text.endswith(b"\n") else text + b"\n"),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(text) + 2),
            pyarrow.csv.ParseOptions(
                delimiter=self.delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_wrong_length,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )


def find(source: Source, recognises: Callable[[set[str]], object]) -> Sheet | None:
    """Look for a header that `recognises` accepts, below any title rows and with any usual delimiter."""
    text = source.head.decode(errors="replace").replace("\r\n", "\n").replace("\r", "\n")
    lines = text.split("\n")
    is_cut = len(source.head) >= HEAD_BYTES
    for number, line in enumerate(lines[:_MAX_TITLE_LINES]):
        for delimiter in _DELIMITERS:
            header = [formulas.unguarded(cell.strip()) for cell in split(line, delimiter)]
            if not recognises(set(map(key, header))):
                continue
            if len(header) > _MAX_COLUMNS:
                raise source.error(f"it has more than the limit of {_MAX_COLUMNS:,} columns", line=number + 1)
            if is_cut and number == len(lines) - 1:
                raise source.error(
                    f"its header is longer than the limit of {HEAD_BYTES >> 10} kB", line=number + 1
                )
            below = lines[number + 1 : len(lines) - is_cut]
            rows = [split(row, delimiter) for row in islice(filter(str.strip, below), 50)]
            while not header[-1] and not any(len(row) >= len(header) for row in rows):
                header.pop()
            mark = numbers.decimal_mark(cell for row in rows for cell in row)
            return Sheet(source, header, number + 1, delimiter, mark, padded=f"{delimiter} " in line)
    return None
