"""The raw directory of a run: a spool for each pass, and all else that converting them takes."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import json
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import msgspec

from rocprof_py.errors import RocprofError
from rocprof_py.pmc.built_in import built_in
from rocprof_py.pmc.counter_file import READY_MADE, locate
from rocprof_py.pmc.definitions import ACCUMULATORS, Definitions
from rocprof_py.pmc.passes import Pass
from rocprof_py.profiler import naming
from rocprof_py.profiler.collection import Collection, plan_collection
from rocprof_py.profiler.options import SWITCHES, Options
from rocprof_py.profiler.program import Ending
from rocprof_py.recording import spool
from rocprof_py.recording.ranks import Job
from rocprof_py.runtime.host.visibility import MAX_GCDS
from rocprof_py.targets import DEFAULT_DEVICE, Device, load_device, split_partition

_DESCRIPTION = "rocprof-py-run.json"
_FLAGS = {name: "--" + name.replace("_", "-") for name in SWITCHES} | {
    "divert_output": "--json",
    "saves_halts": "--waves",
    "stops_at_halt": "--stop-at-halt",
}
"""How the description spells the options that are on."""


class _Description(msgspec.Struct):
    options: dict[str, Any]
    job: Job | None
    gcds: Annotated[int, msgspec.Meta(ge=0, le=MAX_GCDS)]
    endings: list[Ending]
    job_id: Annotated[str, msgspec.Meta(pattern="^[0-9a-f]*$")] = ""
    began_ns: Annotated[int, msgspec.Meta(ge=0, le=(1 << 63) - 1)] | None = None
    program: str = ""


def is_raw_directory(path: str | os.PathLike[str]) -> bool:
    return os.path.isfile(os.path.join(path, _DESCRIPTION))


def make_directory(options: Options, job: Job | None) -> Path:
    """A fresh one, so that nothing of an earlier run can leak in."""
    given = options.data_directory or options.temporary_directory
    parent = Path(naming.expand(given, job) if given else tempfile.gettempdir()).absolute()
    try:
        parent.mkdir(parents=True, exist_ok=True)
        prefix = f"rpl_data_{time.strftime('%y%m%d_%H%M%S')}_{os.getpid()}_"
        return Path(tempfile.mkdtemp(prefix=prefix, dir=parent))
    except OSError as error:
        raise _unwritable(error, parent) from error


def _unwritable(error: OSError, path: Path) -> RocprofError:
    remedy = "Name another directory with -d or -t."
    return RocprofError(f"cannot keep raw data here: {error.strerror}", path=path, remedy=remedy)


@dataclass
class RawRun:
    directory: Path
    options: Options
    job: Job | None
    device: Device
    gcds: int
    collection: Collection
    job_id: str = ""
    began_ns: int | None = field(default_factory=time.time_ns)
    endings: list[Ending] = field(default_factory=list)
    """One for each run of the program that was begun. Its pid is 0 if the profiler did not see it end."""
    warnings: list[str] = field(default_factory=list)
    keep: bool = False
    program: str = ""

    @property
    def leads(self) -> bool:
        """Whether this run's profiler speaks for its job."""
        return self.job is None or self.job.rank == 0

    @property
    def status(self) -> int:
        """The program's exit status: the first failure, if a pass failed."""
        return next((ending.status for ending in self.endings if ending.status), 0)

    def spool(self, number: int) -> Path:
        return _spool(self.directory, number)

    def begin_pass(self, progress: bool) -> Path:
        """Make the next spool. Until `end_pass`, the run counts as one whose profiler was killed."""
        number = len(self.endings)
        self.endings.append(Ending(0, 0))
        try:
            if not number:
                self._copy_inputs()
            self.spool(number).mkdir()
            session = self.collection.session(number, self.options, progress)
            dataclasses.replace(session, architecture=self.device.architecture.name).save(self.spool(number))
            self._save()
        except OSError as error:
            raise _unwritable(error, self.directory) from error
        return self.spool(number)

    def end_pass(self, ending: Ending) -> None:
        self.endings[-1] = ending
        with contextlib.suppress(OSError):  # a full disk must not keep the results from another one
            if self._follow_program():
                self._copy_inputs()
            self._save()

    def _follow_program(self) -> bool:
        """Take the device that the program has settled on, and say whether that is another."""
        before = self.device.key
        with contextlib.suppress(RocprofError):  # whoever reads the spool reports its damage
            if (key := next(_settled_devices(self.spool(0)), before)) != before:
                self.device = load_device(key)
                vars(self).pop("_stored_options", None)
        return self.device.key != before

    def _copy_inputs(self) -> None:
        """So that the run converts after they have been edited, or on another machine."""
        for place in self._places().values():
            path = place and split_partition(place)[0]
            if path and os.path.isabs(path) and os.path.isfile(path):
                _copy_of(path, self.directory).parent.mkdir(exist_ok=True)
                shutil.copyfile(path, _copy_of(path, self.directory))

    def _places(self) -> dict[str, str | None]:
        options = self.options
        return {
            "input": options.input and os.path.abspath(locate(options.input)),
            "metrics": options.metrics and os.path.abspath(options.metrics),
            "device": self.device.key,
        }

    def _save(self) -> None:
        draft = self.directory / f"{_DESCRIPTION}.part"
        description = _Description(
            self._stored_options, self.job, self.gcds, self.endings, self.job_id, self.began_ns, self.program
        )
        draft.write_text(json.dumps({"version": spool.VERSION, **msgspec.structs.asdict(description)}))
        draft.replace(self.directory / _DESCRIPTION)

    @functools.cached_property
    def _stored_options(self) -> dict[str, Any]:
        values = dataclasses.asdict(self.options) | self._places()
        switches = sorted(flag for name, flag in _FLAGS.items() if values.pop(name))
        return values | {"switches": switches}

    @classmethod
    def load(cls, directory: Path) -> RawRun:
        """A run that was kept."""
        path = directory / _DESCRIPTION
        try:
            stored = msgspec.convert(spool.read_header(path), _Description)
            flags = msgspec.convert(stored.options.get("switches"), list[str])
            values = stored.options | {name: flag in flags for name, flag in _FLAGS.items()}
            options = msgspec.convert(values, Options)
            _check(stored, options)
        except (msgspec.ValidationError, UnicodeError) as error:
            raise spool.damaged(path, str(error)) from error
        except RocprofError as error:
            raise (error if error.path else spool.damaged(path, error.message)) from None
        sessions = [spool.Session.load(_spool(directory, number)) for number in range(len(stored.endings))]
        name, partition = split_partition(options.device or DEFAULT_DEVICE)
        copied = _copy_of(name, directory)
        device = load_device(copied if os.path.isfile(copied) else name, partition)
        collection, warnings = _collection(directory, options, device, stored.job, sessions)
        identity = stored.job_id, stored.began_ns
        run = cls(
            directory,
            options,
            stored.job,
            device,
            stored.gcds,
            collection,
            *identity,
            stored.endings,
            warnings,
            program=stored.program,
        )
        if not run.endings[0].pid:
            run._follow_program()
        return run


def _spool(directory: Path, number: int) -> Path:
    return directory / f"pass{number + 1}"


def _settled_devices(directory: Path) -> Iterator[str]:
    """Those of the processes that launched kernels."""
    for writer in spool.processes(directory):
        if len(spool.read_table(writer.directory, "dispatches").rows):
            notes = spool.read_table(writer.directory, "notes")
            kinds = notes.rows["kind"]
            yield from (key for kind, key in zip(kinds, notes.texts(), strict=True) if kind == spool.DEVICE)


def _copy_of(path: str, directory: Path) -> Path:
    return directory / ".inputs" / os.path.basename(path)


def _check(stored: _Description, options: Options) -> None:
    if not stored.endings:
        raise RocprofError("it lists no pass")
    if not all(0 <= (number or 0) <= spool.MAX_RANKS for number in stored.job or ()):
        raise RocprofError(f"no job has a rank and a size of {tuple(stored.job or ())}")
    for name in filter(None, (options.input, options.metrics, options.device)):
        if b"\0" in os.fsencode(name):
            raise RocprofError(f"no file is called {name!r}")


def _collection(
    directory: Path, options: Options, device: Device, job: Job | None, sessions: list[spool.Session]
) -> tuple[Collection, list[str]]:
    """The passes that were run, from the first counter file that asks for what the spools hold."""
    recorded = [dict(session.counters) for session in sessions]
    given = options.input, options.metrics
    copies = [name and os.fspath(_copy_of(name, directory)) for name in given]
    ready_made = options.input and os.fspath(READY_MADE / os.path.basename(options.input))
    for counters, metrics in (copies, given, (ready_made, options.metrics)):
        if all(map(os.path.isfile, filter(None, (counters, metrics)))):
            with contextlib.suppress(RocprofError):
                collection = plan_collection(
                    dataclasses.replace(options, input=counters, metrics=metrics),
                    device.architecture,
                    job is not None,
                )
                numbers = range(len(collection.runs))
                planned = [dict(collection.session(number, options).counters) for number in numbers]
                if recorded == planned[: len(recorded)]:
                    return collection, []
    warning = (
        f"the counter file {options.input} is gone or has changed, so the columns are the hardware counters "
        "that were recorded, for all dispatches. Restore it to get its metrics and filters"
    )
    runs = [[_as_recorded(counters, built_in(device.architecture))] for counters in recorded]
    return Collection(runs), [warning]


def _as_recorded(counters: dict[str, int], definitions: Definitions) -> Pass:
    known = definitions.counters
    requests = (
        definitions.request(f"{name}[{index}]" if count > 1 else name)
        for name, count in counters.items()
        if name in known
        and definitions.offers(name)
        and name not in ACCUMULATORS
        and known[name].block.instances == count
        for index in range(count)
    )
    return Pass(tuple(requests))
