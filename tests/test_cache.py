"""The compile cache stays within its size, and never takes away what is in use."""

import os
import subprocess
import sys

import pytest

from rocprof_py.errors import RocprofError
from rocprof_py.native import cache

KB = 1000


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("ROCPROF_PY_CACHE", str(tmp_path))
    monkeypatch.setenv("ROCPROF_PY_CACHE_MB", "1")
    return tmp_path


def size(root):
    return sum(path.stat().st_size for path in root.rglob("*") if path.is_file())


def fill(count=30):
    for number in range(count):
        cache.fetch("filler", [str(number)], lambda: bytes(100 * KB))


def start(code):
    command = [sys.executable, "-c", f"from rocprof_py.native import cache\n{code}"]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def test_what_was_used_longest_ago_goes_first(root):
    built = []

    def fetch(name):
        for path in root.glob("*/*"):  # a minute passes
            os.utime(path, (path.stat().st_mtime - 60,) * 2)
        cache.fetch("kernels", [name], lambda: built.append(name) or bytes(220 * KB))
        assert size(root) <= 1000 * KB

    for name in "abcd" + "a" + "e" + "ade" + "b":
        fetch(name)

    assert "".join(built) == "abcdeb"


def test_a_path_stays_for_as_long_as_its_process_lives():
    with start("print(cache.fetch_file('runtime', ['a'], '.so', bytes), flush=True); input()") as program:
        library = program.stdout.readline().strip()
        fill()
        assert os.path.exists(library)
        program.communicate("\n")
    fill()
    assert not os.path.exists(library)


def test_a_process_does_not_evict_its_own_paths():
    library = cache.fetch_file("runtime", ["a"], ".so", bytes)
    fill()
    assert library.exists()


@pytest.mark.parametrize("kind", ["rocm", "zig"])
def test_directories_count_and_go_whole(root, kind):
    for version in range(3):
        code = f"""with cache.workspace("{kind}", ["{version}"]) as directory:
            directory.mkdir()
            (directory / "library").write_bytes(bytes(600_000))"""
        with start(code) as program:
            assert program.wait() == 0

    assert [path.stem for path in root.glob("*/*.d")] == [cache.digest(["2"])]


def test_the_libraries_of_linked_programs_go_last(root):
    cache.fetch("rocm", ["a"], lambda: bytes(100 * KB))
    fill()
    assert cache.fetch("rocm", ["a"], pytest.fail)


def test_files_of_others_are_left_alone(root):
    theirs = [root / "notes.txt", root / "data" / "big.bin", root / "objects" / ("0" * 32)]
    for path in theirs:
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(bytes(900 * KB))
    fill()
    assert all(path.exists() for path in theirs)


def test_many_ranks_fill_a_small_cache_at_once(root):
    code = """for n in range(120):
    content = bytes([n % 40]) * 100_000
    assert cache.fetch("kernels", [str(n % 40)], lambda: content) == content"""
    for program in [start(code) for _ in range(4)]:
        program.communicate()
        assert program.returncode == 0
    assert size(root) <= 1000 * KB


def test_a_bad_limit_is_named(monkeypatch):
    monkeypatch.setenv("ROCPROF_PY_CACHE_MB", "2GB")
    with pytest.raises(RocprofError, match="ROCPROF_PY_CACHE_MB cannot be '2GB'"):
        fill(1)
