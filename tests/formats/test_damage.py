"""Whatever is done to a file, reading and summarising it gives a result or a RocprofError."""

import contextlib
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import rocprof_py as rp
from rocprof_py.trace.model import concat
from tests.formats import samples
from tests.fuzzing import examples
from tests.traces import small_run, two_ranks

OURS = ["json", "db", "pftrace", "parquet"]
_TOKEN = re.compile(rb'\d+\.?\d*|"[^"\n]*"')
_SURPRISES = [
    *(
        b"",
        b"-1",
        b"0",
        b"1e999",
        b"9" * 19,
        b"9" * 30,
        b"2147483648",
        b"1.5",
        b"null",
        b"true",
        b"[]",
        b"{}",
    ),
    *(b'""', b'"x"', b'"', b"\n", b",", b";", b"\xff", b"\0", b'"\\ud800"', b"NaN"),
]
EDITS = st.lists(
    st.tuples(
        st.sampled_from(["token", "token", "byte", "cut", "repeat"]),
        st.integers(0, 10**6),
        st.sampled_from(_SURPRISES),
    ),
    min_size=1,
    max_size=3,
)


def damaged(data, edits):
    for edit, number, surprise in edits:
        position = number * 7919 % (len(data) + 1)
        if edit == "token" and (tokens := list(_TOKEN.finditer(data))):
            token = tokens[number % len(tokens)]
            data = data[: token.start()] + surprise + data[token.end() :]
        elif edit == "byte":
            data = data[:position] + bytes([number % 256]) + data[position + 1 :]
        else:
            data = data[:position] + (data[position // 2 :] if edit == "repeat" else b"")
    return data


@pytest.mark.fuzz
@pytest.mark.parametrize("kind", [*samples.FORMATS, *OURS])
def test_damage_never_gives_a_traceback(tmp_path, kind):
    if kind in OURS:
        original = (
            rp.Trace(concat([small_run(), *two_ranks()])).save(tmp_path / f"ours.{kind}")[0].read_bytes()
        )
    else:
        original = samples.write(tmp_path, kind).read_bytes()

    @examples(15)
    @given(EDITS)
    def check(edits):
        path = tmp_path / "damaged"
        path.write_bytes(damaged(original, edits))
        with contextlib.suppress(rp.RocprofError):
            assert rp.summarise(path, gpu="mi250x")["kernels"]["calls"].ge(1).all()

    check()


@pytest.mark.parametrize("kind", ["rocpd", "rpd"])
def test_a_schema_that_is_no_longer_text_is_refused(tmp_path, kind):
    path = samples.write(tmp_path, kind)
    path.write_bytes(path.read_bytes().replace(b"CREATE TABLE", b"CREATE \xa7ABLE"))

    with pytest.raises(rp.RocprofError, match=path.name):
        rp.load(path)


@pytest.mark.parametrize("blank", ["\n", "\r\n", " \t\n", ",,\n"])
def test_many_blank_lines_change_neither_cells_nor_line_numbers(tmp_path, blank):
    gap = blank * 700_000
    rows = ["Index,KernelName,BeginNs,EndNs\n", "0,a,1,2\n", "1,b,3\n", '2,"c\n\n\nd",5,6\n']
    (tmp_path / "r.csv").write_text(rows[0] + gap + rows[1] + blank * 5 + rows[2] + gap + rows[3], newline="")

    trace = rp.load(tmp_path / "r.csv")

    assert trace.kernels["name"].tolist() == ["a", "c\n\n\nd"]
    (warning,) = trace.warnings
    assert re.search(r"skipped 1 row.*first at line 700008", warning)


def test_a_file_that_starts_with_very_many_blank_lines_is_refused_for_that(tmp_path):
    (tmp_path / "r.csv").write_text("\n" * 10**6 + samples.V1_CSV)

    with pytest.raises(rp.RocprofError, match="Remove the blank lines"):
        rp.load(tmp_path / "r.csv")
