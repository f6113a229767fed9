"""Reading a SQLite file without changing it, and without trusting it."""

from __future__ import annotations

import contextlib
import functools
import sqlite3
from collections.abc import Callable, Iterator
from typing import TypeVar

import pyarrow as pa

from rocprof_py import meter
from rocprof_py.formats.io.collector import loose_array
from rocprof_py.formats.io.input_file import MAX_RECORD_BYTES, Source
from rocprof_py.trace.columns import Array

Answer = TypeVar("Answer")

MAGIC = b"SQLite format 3\0"
_ROWS_PER_BATCH = 16_384
_STEPS_PER_CHECK = 100_000
_STEPS_PER_BYTE = 200
"""A view can be written to run for ever. Those of real files take about one step per byte of the file."""


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class Database:
    def __init__(self, source: Source, connection: sqlite3.Connection, size: int) -> None:
        self.source, self._connection = source, connection
        self._checks_left = 100 + size * _STEPS_PER_BYTE // _STEPS_PER_CHECK
        self._rows_read = 0
        connection.text_factory = bytes
        connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_RECORD_BYTES)
        connection.set_progress_handler(self._is_over_budget, _STEPS_PER_CHECK)
        connection.execute("PRAGMA trusted_schema = OFF")
        listed = connection.execute(
            "SELECT CAST(name AS TEXT), type = 'table' FROM sqlite_master WHERE type IN ('table', 'view')"
        )
        self._is_stored = {name.decode(errors="replace"): is_table for name, is_table in listed if name}
        self.tables = set(self._is_stored)

    def _is_over_budget(self) -> bool:
        self._checks_left -= 1
        return self._checks_left < 0

    @functools.cached_property
    def _row_count(self) -> int:
        """Of all its tables, roughly and at once."""
        count = 0
        for table in filter(self._is_stored.get, self.tables):
            with contextlib.suppress(sqlite3.Error, TypeError):  # It may have no row ids.
                count += self._connection.execute(f"SELECT max(rowid) FROM {identifier(table)}").fetchone()[0]
        return count

    def headings(self, table: str) -> list[str]:
        if table not in self.tables:
            return []
        return [
            column[0]
            for column in self._connection.execute(f"SELECT * FROM {identifier(table)} LIMIT 0").description
        ]

    def select(self, table: str, wanted: dict[str, str], where: str = "1") -> Iterator[dict[str, Array]]:
        """Those of the `wanted` columns that the table has, under the names that it maps them to."""
        headings = self.headings(table)
        chosen = {wanted[heading]: heading for heading in reversed(headings) if heading in wanted}
        if chosen:
            listed = ", ".join(
                f"{identifier(theirs)} AS {identifier(ours)}" for ours, theirs in reversed(chosen.items())
            )
            yield from self.query(f"SELECT {listed} FROM {identifier(table)} WHERE {where}")

    def query(self, sql: str) -> Iterator[dict[str, Array]]:
        cursor = self._connection.execute(sql)
        names = [column[0] for column in cursor.description]
        while rows := cursor.fetchmany(_ROWS_PER_BATCH):
            self._rows_read += len(rows)
            if len(rows) == _ROWS_PER_BATCH:
                meter.reach(self._rows_read, self._row_count)
            yield dict(zip(names, map(self._column, zip(*rows, strict=True)), strict=True))

    def _column(self, cells: tuple[object, ...]) -> Array:
        """A column may hold values of any mix of types."""
        try:
            values = pa.array(cells)
            return values.cast(pa.string()) if pa.types.is_binary(values.type) else values
        except pa.ArrowException:
            return loose_array(
                [self.source.valid_text(cell).decode() if isinstance(cell, bytes) else cell for cell in cells]
            )


@contextlib.contextmanager
def opened(source: Source) -> Iterator[Database]:
    with source.on_disk() as path:
        # Immutable files need no lock and get no side files, but a write-ahead log would go unread.
        options = "" if path.with_name(f"{path.name}-wal").exists() else "&immutable=1"
        try:
            with contextlib.closing(
                sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro{options}", uri=True)
            ) as connection:
                yield Database(source, connection, path.stat().st_size)
        except (sqlite3.Error, UnicodeDecodeError) as error:  # SQLite quotes a damaged schema in its message.
            reason = (
                "a view in it takes far more work than its size explains"
                if "interrupted" in str(error)
                else error
            )
            raise source.error(
                f"the database cannot be read: {reason}",
                remedy="If it was cut short in copying, copy it again.",
            ) from error


def ask(source: Source, question: Callable[[Database], Answer]) -> Answer:
    with opened(source) as database:
        return question(database)
