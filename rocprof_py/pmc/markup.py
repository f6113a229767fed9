"""Reading hand-written files, and the XML-like dialect of rocprof's inputs, metric files and `rpl_rc.xml`."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from rocprof_py.errors import RocprofError
from rocprof_py.text import as_utf8, with_line_feeds

_LARGEST_FILE = 16 << 20
_MAX_INCLUDES = 64
_SKIPPED = r"(?:\s|\#[^\n]*|<!--.*?-->|<\?.*?\?>)*+"
_GAP = re.compile(_SKIPPED, re.DOTALL)
_INCLUDE = re.compile(r'^[ \t]*#include[ \t]+"([^"\n\0]+)"', re.MULTILINE)
_TAG = re.compile(r"<(/?)\s*([\w.-]+)")
_ATTRIBUTE = re.compile(
    r"""([\w.-]+)[ \t]*=(?:\s*"((?:[^"\\]|\\.)*+)"|\s*'([^']*)'|((?:(?!/>)[^\s>"])*+))""", re.DOTALL
)
_TAG_END = re.compile(r"/?>")
# What word processors and web pages put in place of plain characters.
_PLAIN = str.maketrans({"\u00a0": " ", "\u200b": "", "\ufeff": "", "\u201c": '"', "\u201d": '"', "\x1a": ""})
# And what comes along when text is pasted from a terminal or a Markdown page.
_PASTED = re.compile(r"\x1b\[[0-9;]*m|^```\w*[ \t]*$", re.MULTILINE)


def read_text(path: Path) -> str:
    """A file as people save them: in UTF-8 or UTF-16, with a byte order mark or not, with any line ends."""
    try:
        with path.open("rb") as file:
            data = file.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise RocprofError(f"cannot read the file: {error.strerror}", path=path) from error
    text = with_line_feeds(b"".join(as_utf8([data]))).decode(errors="replace")
    if "\0" in text or len(data) > _LARGEST_FILE:
        raise RocprofError("this is not a small text file", path=path, remedy="Save it as plain UTF-8 text.")
    return _PASTED.sub("", text.translate(_PLAIN))


@dataclass
class Element:
    tag: str
    path: Path
    line: int
    attributes: dict[str, str] = field(default_factory=dict)
    children: list[Element] = field(default_factory=list)

    def error(self, message: str, remedy: str | None = None) -> RocprofError:
        return RocprofError(message, path=self.path, line=self.line, remedy=remedy)


def read_elements(
    path: Path, built_in: Collection[str] = (), _seen: set[Path] | None = None
) -> list[Element]:
    """The top-level elements of a file, after those of the files that it includes.

    An include of a name in `built_in` that is not beside the file becomes an element with the tag `#include`.
    """
    seen = set() if _seen is None else _seen
    seen.add(path.resolve())
    text = read_text(path)
    elements = []
    for match in _INCLUDE.finditer(text):
        place = Element("#include", path, text.count("\n", 0, match.start()) + 1, {"file": match[1]})
        included = path.parent / match[1]
        if len(seen) > _MAX_INCLUDES:
            raise place.error("too many files are included")
        if len(match[1]) < 256 and included.is_file():
            elements += [] if included.resolve() in seen else read_elements(included, built_in, seen)
        elif match[1] in built_in:
            elements.append(place)
        else:
            raise place.error(f"the included file {match[1]!r} does not exist")
    return elements + _parse(text, path)


def _parse(text: str, path: Path) -> list[Element]:
    stack = [Element("", path, 1)]
    position, line = 0, 1

    def take(pattern: re.Pattern[str]) -> re.Match[str] | None:
        nonlocal position, line
        for step in (_GAP, pattern):
            match = step.match(text, position)
            if match:
                line += match[0].count("\n")
                position = match.end()
        return match

    def bad_token() -> RocprofError:
        token = (text[position : position + 40].split() or ["the end of the file"])[0]
        remedy = 'Elements look like <metric name="A,B"></metric>.'
        return RocprofError(f"bad XML token '{token}'", path=path, line=line, remedy=remedy)

    while tag := take(_TAG):
        element = Element(tag[2].lower(), path, line)
        while attribute := take(_ATTRIBUTE):
            value = attribute[2] or attribute[3] or attribute[4] or ""
            element.attributes[attribute[1].lower()] = re.sub(r'\\(["\\])', r"\1", value)
        if not (end := take(_TAG_END)):
            raise bad_token()
        if not tag[1]:
            stack[-1].children.append(element)
            stack += [] if end[0] == "/>" else [element]
        elif stack.pop().tag != element.tag:
            raise element.error(f"</{element.tag}> does not close the element that is open")
    if position < len(text):
        raise bad_token()
    if len(stack) > 1:
        raise stack[-1].error(f"<{stack[-1].tag}> is never closed")
    return stack[0].children
