"""A list of counters and metrics, as every form of counter file has them."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from rocprof_py.errors import RocprofError
from rocprof_py.pmc.definitions import Definitions, Request


@contextlib.contextmanager
def at(path: Path, line: int | None) -> Iterator[None]:
    """Give a place to the errors that lack one."""
    try:
        yield
    except RocprofError as error:
        if error.path is None:
            error.path, error.line = str(path), line
        raise


def split_names(text: str) -> list[str]:
    """The words of a list, which commas, semicolons or white space separate."""
    text = re.sub(r" ?([:\[]) ?", r"\1", " ".join(text.split()).replace(" ]", "]"))
    return re.findall(r"[^\s,;\"']+", text)


def resolve(
    names: Sequence[str], definitions: Definitions, sum_instances: bool = False
) -> tuple[Request, ...]:
    requests: dict[str, Request] = {}
    for name in names:
        request = definitions.request(name, sum_instances=sum_instances)
        if requests.setdefault(request.name, request) is not request:
            raise RocprofError(f"input metric '{request.name}' is registered more than once in this pass")
    return tuple(requests.values())
