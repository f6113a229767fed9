"""`results.sysinfo.txt`: the output of `rocminfo`, and what our own runs add to it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path

import msgspec

from rocprof_py.formats.io import stamp
from rocprof_py.formats.io.input_file import Source
from rocprof_py.trace.model import Gpu, RunInfo, TraceData

_FIRST_LINE = "CMD: rocminfo"
_HEADING = re.compile(r"\s*((?:Agent|Pool|ISA) \d+)\s*$")
_MAX_BLOCKS = 16


def marks(trace: TraceData) -> dict[str, str]:
    """What a reader of the figures must know about them."""
    sentences = {
        "Simulated": (trace.info.simulated, "these figures come from rocprof-py's simulator, not from a GPU"),
        "Partial": (trace.info.partial, "the program did not run to its end"),
        "Extrapolated": (trace.extrapolated, "some dispatches were modelled on samples"),
    }
    return {mark: f"yes, {sentence}" for mark, (applies, sentence) in sentences.items() if applies}


def stamp_text(info: RunInfo) -> str:
    """The stamp for files that hold the `rocminfo` text in their own way, or have it beside them."""
    return stamp.encode(msgspec.structs.replace(info, sysinfo=""))


def write(trace: TraceData, path: Path) -> None:
    added = marks(trace) | {stamp.KEY: stamp_text(trace.info)}
    lines = [
        _FIRST_LINE,
        *trace.info.sysinfo.splitlines(),
        *(f"{key}: {value}" for key, value in added.items()),
    ]
    path.write_bytes("".join(f"{line}\n" for line in lines).encode())


def recognises(source: Source) -> bool:
    return source.head.startswith(_FIRST_LINE.encode()) or bool(
        re.search(rb"(?m)^[ \t]*HSA Agents", source.head)
    )


def read(source: Source) -> TraceData:
    lines = [
        line for _, text in islice(source.text_blocks(), _MAX_BLOCKS) for line in text.decode().split("\n")
    ]
    ours = tuple(f"{key}: " for key in ("Simulated", "Partial", "Extrapolated", stamp.KEY, "CMD"))
    text = "\n".join(line for line in lines if not line.startswith(ours))
    stamps = [stamp.decode(line.partition(": ")[2]) for line in lines if line.startswith(f"{stamp.KEY}: ")]
    info = stamps[-1] if stamps else RunInfo()
    return TraceData(info=info).with_info(sysinfo=text, gpus=info.gpus or gpus(dict(flattened(text))))


def flattened(text: str) -> Iterator[tuple[str, str]]:
    """Each value of `rocminfo` under the dotted path of its headings, with no white space."""
    headings: list[tuple[int, str]] = []
    for line in text.splitlines():
        key, colon, value = ("".join(part.split()) for part in line.partition(":"))
        if not colon and not _HEADING.match(line):
            continue
        indent = len(line) - len(line.lstrip())
        while headings and headings[-1][0] >= indent:
            headings.pop()
        if value:
            yield ".".join([*(name for _, name in headings), key]), value
        else:
            headings.append((indent, key))


def gpus(values: Mapping[str, object]) -> tuple[Gpu, ...]:
    """The GPUs in flattened `rocminfo`. Releases disagree on how they number them, so none gets a number."""
    agents: dict[str, dict[str, str]] = {}
    for key, value in values.items():
        path = key.split(".")
        if path[0].startswith("Agent"):
            agents.setdefault(path[0], {}).setdefault(key.rpartition(".")[2], str(value))

    def number(text: str) -> int | None:
        return int(text) if text.isdecimal() and len(text) < 9 else None

    found = [
        Gpu(
            arch=agent["Name"],
            product=re.sub(
                r"(?<=AMD)(?=\w)|(?<=Instinct)|(?<=Radeon)(?=\w)", " ", agent.get("MarketingName", "")
            ),
            compute_units=number(agent.get("ComputeUnit", "")),
            clock_mhz=number(agent.get("(MHz)", "")),
        )
        for agent in agents.values()
        if agent.get("Name", "").startswith("gfx")
    ]
    return tuple({msgspec.json.encode(gpu): gpu for gpu in found}.values())
