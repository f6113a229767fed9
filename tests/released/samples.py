"""Files that the first release wrote. make_samples.sh says how, and inputs/ holds what it was given."""

import shutil
import tarfile
from pathlib import Path

HERE = Path(__file__).parent


def unpack(directory):
    with tarfile.open(HERE / "version1.tar.xz") as archive:
        archive.extractall(directory, filter="data")
    # A raw directory names the counter and device files by their paths. Copies in here stand in for them.
    for raw in directory.glob("raw/*/*"):
        shutil.copytree(HERE / "inputs", raw / ".inputs", ignore=shutil.ignore_patterns("app.py", "__*"))
    return directory
