from pathlib import Path

from rocprof_py.cli import main

REPOSITORY = Path(__file__).parents[2]


def test_the_examples_are_copied_to_the_current_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    assert main(["examples"]) == 0

    assert sorted(path.name for path in tmp_path.iterdir()) == ["examples", "sample_traces"]
    for name in ("examples/heat.hip", "sample_traces/pytorch/before/rank0.json.gz"):
        assert Path(name).read_bytes() == (REPOSITORY / name).read_bytes()


def test_a_directory_of_that_name_is_left_as_it_is(tmp_path, capsys):
    mine = tmp_path / "examples" / "app.py"
    mine.parent.mkdir()
    mine.write_text("mine")

    assert main(["examples", str(tmp_path)]) == 0

    assert list(mine.parent.iterdir()) == [mine]
    assert mine.read_text() == "mine"
    assert f"{mine.parent} exists" in capsys.readouterr().err
    assert (tmp_path / "sample_traces").is_dir()


def test_a_file_is_refused_as_the_directory(tmp_path, capsys):
    (tmp_path / "notes").write_text("mine")

    assert main(["examples", str(tmp_path / "notes")]) == 1

    assert "Name a directory" in capsys.readouterr().err
    assert (tmp_path / "notes").read_text() == "mine"
