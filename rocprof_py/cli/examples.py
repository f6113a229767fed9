"""`rocprof-py examples`: the manual's programs and profiles, for someone who has no checkout."""

import os
import shutil
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from rocprof_py.console import say
from rocprof_py.errors import RocprofError
from rocprof_py.resources import EXAMPLES, SAMPLE_TRACES


def command(
    directory: Annotated[Path, typer.Argument(metavar="DIRECTORY", help="Where to put them.")] = Path(),
) -> None:
    """Copy examples/ and sample_traces/, which the manual uses. One that exists is left as it is."""
    for source in (EXAMPLES, SAMPLE_TRACES):
        target = directory / source.name
        if os.path.lexists(target):
            say(f"{target} exists, and is left as it is. For a new copy, name another directory")
            continue
        try:
            _copy(source, target)
        except OSError as error:
            reason = error.strerror or str(error)
            raise RocprofError(reason, path=directory, remedy="Name a directory to write in.") from error
        say(f"wrote {target}/")


def _copy(source: Path, target: Path) -> None:
    """Whole or not at all."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        draft = Path(scratch, target.name)
        ignored = shutil.ignore_patterns("__pycache__", "regenerate.py")
        shutil.copytree(source, draft, ignore=ignored, copy_function=shutil.copyfile)
        draft.rename(target)
