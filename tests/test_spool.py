import json
import struct

import pytest

from rocprof_py.errors import RocprofError
from rocprof_py.recording import spool
from rocprof_py.recording.writer import TableWriter


def test_rows_and_texts_cross_windows(tmp_path):
    writer = TableWriter(tmp_path, "markers")
    texts = [f"range {number}" * (number % 7) for number in range(20_000)] + ["x" * 3 * spool.WINDOW_BYTES]
    for number, text in enumerate(texts):
        writer.append((number, 7, spool.PUSH, number), text.encode())

    table = spool.read_table(tmp_path, "markers")

    assert table.rows["time_ns"].tolist() == list(range(len(texts)))
    assert table.texts() == texts


@pytest.mark.parametrize("cut", [1, 5, 10])
def test_a_row_that_was_not_committed_is_left_out(tmp_path, cut):
    writer = TableWriter(tmp_path, "notes")
    writer.append((0,), b"first")
    writer.append((0,), b"second")
    with open(tmp_path / "notes.rows", "r+b") as file:
        file.seek(20 - cut)  # a row has a kind, a text's end and a commit byte
        file.write(bytes(cut))

    assert spool.read_table(tmp_path, "notes").texts() == ["first"]


@pytest.mark.parametrize("event", [0, 2**63 - 1, 2**64 - 1])
@pytest.mark.parametrize("sign", [1, -1])
def test_each_field_keeps_its_extreme_values(tmp_path, sign, event):
    row = (sign * (2**63 - 1), -1, 2**63, 2**32 - 1, 255, 0, sign * (2**31 - 1), event)
    rows = [row, (*row[:2], 5, *row[3:])] * 2
    writer = TableWriter(tmp_path, "calls")
    for one in rows:
        writer.append(one, b"text")

    table = spool.read_table(tmp_path, "calls")

    assert [one[:-2] for one in table.rows.tolist()] == rows
    assert table.texts() == ["text"] * 4


@pytest.mark.parametrize("kind", [256, -1, 1.5, None])
def test_a_value_that_does_not_fit_its_field_is_never_cut(tmp_path, kind):
    writer = TableWriter(tmp_path, "notes")
    writer.append((1,))

    with pytest.raises(struct.error):
        writer.append((kind,))

    assert spool.read_table(tmp_path, "notes").rows["kind"].tolist() == [1]


def test_a_newer_spool_is_refused(tmp_path):
    (tmp_path / "session.json").write_text(json.dumps({"version": spool.VERSION + 1}))

    with pytest.raises(RocprofError, match="Upgrade"):
        spool.Session.load(tmp_path)


def test_a_full_disk_is_an_error_and_not_a_crash(tmp_path):
    (tmp_path / "notes.rows").symlink_to("/dev/full")

    with pytest.raises(RocprofError, match="cannot record the profile"):
        TableWriter(tmp_path, "notes").append((0,))
