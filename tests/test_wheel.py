"""The main job from a wheel: outside the checkout, with no compiler on the PATH and no writable home."""

import csv
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

from tests.tools import need_package

REPOSITORY = Path(__file__).parents[1]


def test_the_main_job_from_a_wheel(tmp_path):
    need_package("hatchling")
    home = tmp_path / "a höme"
    prefix = home / "environment"
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=REPOSITORY, check=True)
    venv.create(prefix, symlinks=True)
    install = [
        sys.executable,
        "-m",
        "pip",
        "--python",
        prefix / "bin" / "python",
        "install",
        "--no-index",
        "--no-deps",
    ]
    subprocess.run([*install, *tmp_path.glob("*.whl")], check=True)
    # The dependencies are borrowed, not downloaded again. An editable install does not come along.
    (packages,) = prefix.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))

    def run(*command):
        environment = {"HOME": "/dev/null/read-only", "TMPDIR": str(home), "PATH": str(prefix / "bin")}
        return subprocess.run(
            command, cwd=home, env=environment, check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    run("rocprof-py", "examples")
    output = run("rocprof-py", "--stats", "--hip-trace", "-i", "standard", "--single-pass", "examples/app.py")

    assert run("python", "-c", "import rocprof_py; print(rocprof_py.__file__)").startswith(str(prefix))
    assert "as NumPy has it" in output
    assert (home / "sample_traces" / "app" / "results.csv").is_file()
    with (home / "standard.csv").open() as file:
        assert next(csv.DictReader(file))["Wavefronts"] == "16384"

    (cache,) = home.glob("rocprof-py-*")
    for path in cache.rglob("*"):
        # The simulator is cached as the other libraries are, and takes as long to build as all of them.
        if path.is_file() and path.suffix != ".sum" and path.parent.name != "simulator":
            path.write_bytes(bytes(path.stat().st_size))
    assert run("rocprof-py", "examples/app.py") == output, "a corrupt cache is built again"
