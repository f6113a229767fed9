"""The raw directory of a run: a spool for each pass, and all else that converting them takes."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from rocprof_py.errors import RocprofError
from rocprof_py.pmc.counter_file import locate
from rocprof_py.profiler import naming
from rocprof_py.profiler.collection import Collection, plan_collection
from rocprof_py.profiler.options import Options
from rocprof_py.profiler.program import Ending
from rocprof_py.recording import spool
from rocprof_py.recording.ranks import Job
from rocprof_py.targets import Device, load_device

_DESCRIPTION = "rocprof-py-run.json"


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
    endings: list[Ending] = field(default_factory=list)
    """One for each run of the program that was begun."""
    keep: bool = False

    @property
    def status(self) -> int:
        """The program's exit status: the first failure, if a pass failed."""
        return next((ending.status for ending in self.endings if ending.status), 0)

    def spool(self, number: int) -> Path:
        return self.directory / f"pass{number + 1}"

    def begin_pass(self, progress: bool) -> Path:
        """Make the next spool. Until `end_pass`, the run counts as one whose profiler was killed."""
        number = len(self.endings)
        self.endings.append(Ending(0, 0, "a signal that also killed its profiler"))
        try:
            self.spool(number).mkdir()
            self.collection.session(number, self.options, progress).save(self.spool(number))
            self._save()
        except OSError as error:
            raise _unwritable(error, self.directory) from error
        return self.spool(number)

    def end_pass(self, ending: Ending) -> None:
        self.endings[-1] = ending
        with contextlib.suppress(OSError):  # a full disk must not keep the results from another one
            self._save()

    @contextlib.contextmanager
    def insured(self, base: Path) -> Iterator[None]:
        """Leave a shell waiting that converts the run if we are killed, as mpiexec does when a rank fails."""
        convert = [
            sys.executable,
            "-P",
            "-m",
            "rocprof_py",
            "-o",
            f"{base.absolute()}.csv",
            os.fspath(self.directory),
        ]
        tidy = ["true"] if self.options.data_directory else ["rm", "-r", os.fspath(self.directory)]
        script = f"read line || {{ {shlex.join(convert)} && {shlex.join(tidy)}; }}"
        try:
            shell = subprocess.Popen(["/bin/sh", "-c", script], stdin=subprocess.PIPE, start_new_session=True)
        except OSError:
            shell = None
        try:
            yield
        finally:
            if shell:
                shell.communicate(b"\n")

    def _save(self) -> None:
        options = self.options
        places = {
            "input": options.input and os.path.abspath(locate(options.input)),
            "metrics": options.metrics and os.path.abspath(options.metrics),
            "device": self.device.key,
        }
        stored = dataclasses.asdict(options) | places | {"switches": sorted(options.switches)}
        description = {
            "options": stored,
            "job": self.job,
            "job_id": self.job_id,
            "gcds": self.gcds,
            "endings": self.endings,
        }
        draft = self.directory / f"{_DESCRIPTION}.part"
        draft.write_text(json.dumps({"version": spool.VERSION, **description}))
        draft.replace(self.directory / _DESCRIPTION)

    @classmethod
    def load(cls, directory: Path) -> RawRun:
        """A run that was kept. Its counter and device files have to be where and as they were."""
        path = directory / _DESCRIPTION
        stored = spool.read_header(path)
        try:
            options = Options(**stored["options"] | {"switches": set(stored["options"]["switches"])})
            job = stored["job"] and Job(*stored["job"])
            gcds, endings = int(stored["gcds"]), [Ending(*ending) for ending in stored["endings"]]
        except (KeyError, TypeError, ValueError) as error:
            raise RocprofError(f"not readable as raw profiler data: {error!r}", path=path) from error
        collection = plan_collection(options, under_launcher=job is not None)
        run = cls(
            directory,
            options,
            job,
            load_device(options.device),
            gcds,
            collection,
            str(stored.get("job_id")),
            endings,
        )
        recorded = [dict(spool.Session.load(run.spool(number)).counters) for number in range(len(endings))]
        planned = [
            dict(collection.session(number, options).counters) for number in range(len(collection.runs))
        ]
        if recorded != planned[: len(recorded)]:
            raise RocprofError("the counter file has changed since this run", path=options.input)
        return run
