"""Whatever is done to a raw directory, converting it gives files or an error, and never hangs."""

import faulthandler
import json
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import rocprof_py as rp
from rocprof_py.cli import main
from tests.fuzzing import examples
from tests.released import samples

_PATIENCE_SECONDS = 60
VALUES = [
    None,
    True,
    -1,
    0,
    1,
    2**31,
    10**30,
    1.5,
    float("inf"),
    "",
    "x",
    "\0",
    "\ud800",
    "/",
    [],
    [0],
    [[]],
    {},
]
WORDS = [
    b"\0",
    b"\1",
    b"\x7f",
    b"\xff",
    b"\xff" * 4,
    b"\xff" * 8,
    b"\xff" * 7 + b"\x7f",
    b"\xff" * 7 + b"\x3f",
    bytes(64),
]
NUMBER = st.integers(0, 10**6)
EDITS = st.lists(
    st.tuples(
        st.sampled_from([*["value"] * 6, "cut", "remove", "directory", "pipe", "swap"]),
        NUMBER,
        NUMBER,
        NUMBER,
    ),
    min_size=1,
    max_size=2,
)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    (raw,) = (samples.unpack(tmp_path_factory.mktemp("raw")) / "raw/rank0").iterdir()
    return raw


def places(node):
    """Each list or dictionary in a document, with each of its keys."""
    keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    return [place for key in keys for place in [(node, key), *places(node[key])]]


def changed(data, where, what):
    if data.startswith(b"{") and data.endswith(b"}") and data.isascii():
        document = json.loads(data)
        node, key = places(document)[where % len(places(document))]
        node[key] = VALUES[what % len(VALUES)]
        return json.dumps(document).encode()
    position, word = where % (len(data.rstrip(b"\0")) + 1), WORDS[what % len(WORDS)]
    return data[:position] + word + data[position + len(word) :]


def damage(raw, edit, which, where, what):
    files = sorted(path for path in raw.rglob("*") if path.is_file())
    files += [path for path in files if path.suffix == ".json"] * 4
    path = files[which % len(files)]
    data = path.read_bytes()
    if edit == "value":
        path.write_bytes(changed(data, where, what))
    elif edit == "cut":
        path.write_bytes(data[: where % (len(data.rstrip(b"\0")) + 1)])
    elif edit == "swap":
        path.write_bytes(files[where % len(files)].read_bytes())
    else:
        path.unlink()
        {"remove": bool, "directory": os.mkdir, "pipe": os.mkfifo}[edit](path)


@examples(15)
@given(edits=EDITS)
def test_damage_gives_no_traceback_and_no_hang(original, tmp_path_factory, edits):
    scratch = tmp_path_factory.mktemp("damaged")
    raw = shutil.copytree(original, scratch / "raw")
    for edit in edits:
        damage(raw, *edit)

    faulthandler.dump_traceback_later(_PATIENCE_SECONDS, exit=True)
    try:
        converted = main(["-o", f"{scratch}/out.csv", str(raw)])
        summarised = main(["summary", str(raw)])
    finally:
        faulthandler.cancel_dump_traceback_later()

    assert converted in (0, 1) and summarised in (0, 1)
    assert bool(list(scratch.glob("out*"))) == (converted == 0)
    shutil.rmtree(scratch)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("calls.rows", lambda data: data[:100] + bytes(100) + data[200:]),
        ("calls.text", lambda data: data[:50]),
        ("dispatches.rows", lambda data: data[:200]),
        ("mpi.rows", lambda data: data[:-1]),
    ],
)
def test_a_table_that_ends_early_is_named(original, tmp_path, name, change):
    raw = Path(shutil.copytree(original, tmp_path / "raw"))
    (path,) = raw.rglob(name)
    path.write_bytes(change(path.read_bytes()))

    assert any(f"/{path.stem} is damaged" in warning for warning in rp.load(raw).warnings)


@pytest.mark.parametrize("name", ["names.rows", "counters.text", "session.json"])
def test_a_missing_file_is_an_error_with_a_remedy(original, tmp_path, name):
    raw = Path(shutil.copytree(original, tmp_path / "raw"))
    next(raw.rglob(name)).unlink()

    with pytest.raises(rp.RocprofError, match=r"pass1/.*not readable as raw profiler data.*\nCopy the raw"):
        rp.load(raw)
