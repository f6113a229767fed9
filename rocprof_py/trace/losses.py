"""Every way in which a trace can fall short of what happened, each with a name and a severity."""

from __future__ import annotations

from enum import Enum

import msgspec

DROPPED, REPAIRED, DOUBTFUL, NOTE = SEVERITIES = ("dropped", "repaired", "doubtful", "note")
"""Data is missing; data was changed to be usable; data is kept but may be wrong; nothing is wrong."""
TIMING_RUN = "the run without counters"
"""In the note on joined passes, where the times are from such a run."""


class Loss(msgspec.Struct, frozen=True):
    """Names and severities are text, so that a file from a later release with a new kind still opens."""

    name: str
    severity: str
    count: int
    """Of the records, values, files or ranks that the message speaks of."""
    message: str

    def within(self, file_name: str) -> Loss:
        return msgspec.structs.replace(self, message=_storable(f"{file_name}: {self.message}"))


class Lost(Enum):
    """The kinds of loss. Call one with a sentence and a count to make a `Loss`."""

    DAMAGED_RECORDS = DROPPED, "Records that do not parse, or that lack a value that they need"
    DAMAGED_VALUES = DROPPED, "Values that are no numbers, in records that were kept"
    ROUNDED_TIMES = DROPPED, "Timestamps that a spreadsheet has rounded"
    UNREAD_EVENTS = DROPPED, "Events of a kind that is not read"
    ENDS_EARLY = DROPPED, "A run or a file that was cut short"
    UNREADABLE_FILE = DROPPED, "A file of a run that was left out"
    LEFT_OUT_RUN = DROPPED, "A run that repeats another, or belongs to another job"
    MISSING_RANKS = DROPPED, "Ranks with no files, or only damaged ones"
    UNMATCHED_DISPATCHES = DROPPED, "Dispatches of one pass that no other pass has"
    NOT_MODELLED = DROPPED, "Counters that the simulator leaves empty"
    NOT_WRITTEN = DROPPED, "Events that an output format has no place for"
    BAD_TEXT = REPAIRED, "Bytes that are not UTF-8"
    UNPAIRED_RANGES = REPAIRED, "Ranges with no end, and ends with no range"
    IMPOSSIBLE_TIMES = REPAIRED, "Events whose timestamps cannot be true"
    CLOCKS = DOUBTFUL, "Clocks that disagree, or whose alignment has no bound"
    DOUBTFUL_COUNTERS = DOUBTFUL, "Counters or launch details that are probably not what their names say"
    ADDED_RUNS = DOUBTFUL, "Separate runs that were read as one"
    UNLIKE_RUNS = DOUBTFUL, "A comparison that more than the program may have decided"
    EXTRAPOLATED = DOUBTFUL, "Dispatches that were modelled on a part of their grid, or on a like launch"
    RAN_ON_HOST = DOUBTFUL, "Operators that the simulator left to the host, and that have no GPU time"
    NO_KERNELS = DOUBTFUL, "A run in which no kernel was seen or selected"
    JOINED_PASSES = NOTE, "Passes that were joined, and which of them gave the times"
    TRIAL_RUNS = NOTE, "An autotuner's dispatches, which analyses leave out"
    NOTICE = NOTE, "Anything else, and every warning that the first release stored"

    def __init__(self, severity: str, meaning: str) -> None:
        self.severity, self.meaning = severity, meaning

    @property
    def key(self) -> str:
        return self.name.lower()

    def __call__(self, message: str, count: int = 1) -> Loss:
        return Loss(self.key, self.severity, count, _storable(message))


def _storable(message: str) -> str:
    """A file's name in it may hold bytes that are no text."""
    return message.encode(errors="replace").decode()
