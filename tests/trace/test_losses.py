import json

import pytest

import rocprof_py as rp
from tests.formats.samples import V1_CSV


@pytest.fixture
def damaged(tmp_path):
    (tmp_path / "r.csv").write_text(V1_CSV + "1,2\n3,4,5\n")
    return rp.load(tmp_path / "r.csv")


def test_a_loss_has_a_name_a_severity_and_a_count(damaged):
    (loss,) = damaged.losses.itertuples()

    assert (loss.name, loss.severity, loss.count) == ("damaged_records", "dropped", 2)
    assert damaged.warnings == [loss.message] and loss.message.startswith("r.csv: skipped 2 row(s)")


@pytest.mark.parametrize("suffix", ["json", "db", "pftrace", "parquet"])
def test_losses_are_stored_with_their_kinds(damaged, tmp_path, suffix):
    damaged.save(tmp_path / f"out.{suffix}")

    assert rp.load(tmp_path / f"out.{suffix}").losses.equals(damaged.losses)


def test_plain_sentences_of_the_first_release_become_notices(tmp_path):
    stamp = {"version": 1, "info": {"simulated": True, "warnings": ["2 range(s) never ended"]}}
    (tmp_path / "r.csv").write_text(V1_CSV)
    (tmp_path / "r.sysinfo.txt").write_text(f"CMD: rocminfo\nrocprof-py: {json.dumps(stamp)}\n")

    trace = rp.load(tmp_path / "r.csv")

    assert trace.losses.values.tolist() == [["notice", "note", 1, "2 range(s) never ended"]]
