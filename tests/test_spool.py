import json

import pytest

from rocprof_py.errors import RocprofError
from rocprof_py.recording import spool


def test_rows_and_texts_cross_windows(tmp_path):
    writer = spool.TableWriter(tmp_path, "markers")
    texts = [f"range {number}" * (number % 7) for number in range(20_000)] + ["x" * 3 * spool.WINDOW_BYTES]
    for number, text in enumerate(texts):
        writer.append((number, 7, spool.PUSH, number), text.encode())

    table = spool.read_table(tmp_path, "markers")

    assert table.rows["time_ns"].tolist() == list(range(len(texts)))
    assert table.texts() == texts


@pytest.mark.parametrize("cut", [1, 5, 10])
def test_a_row_that_was_not_committed_is_left_out(tmp_path, cut):
    writer = spool.TableWriter(tmp_path, "notes")
    writer.append((0,), b"first")
    writer.append((0,), b"second")
    with open(tmp_path / "notes.rows", "r+b") as file:
        file.seek(20 - cut)  # a row has a kind, a text's end and a commit byte
        file.write(bytes(cut))

    assert spool.read_table(tmp_path, "notes").texts() == ["first"]


def test_a_newer_spool_is_refused(tmp_path):
    (tmp_path / "session.json").write_text(json.dumps({"version": spool.VERSION + 1}))

    with pytest.raises(RocprofError, match="Upgrade"):
        spool.Session.load(tmp_path)


def test_a_full_disk_is_an_error_and_not_a_crash(tmp_path):
    (tmp_path / "notes.rows").symlink_to("/dev/full")

    with pytest.raises(RocprofError, match="cannot record the profile"):
        spool.TableWriter(tmp_path, "notes").append((0,))
