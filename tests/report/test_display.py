"""What pages and notebooks show, as far as it takes no browser."""

import pytest

import rocprof_py as rp
from rocprof_py.report import display, legends
from rocprof_py.text import program_name
from tests import pytorch_samples
from tests.traces import small_run


def test_every_column_has_a_legend():
    keys = [
        (name, column.partition(":")[0])
        for name, layout in display.LAYOUTS.items()
        for column in layout.columns.split(", ")
    ]

    assert [key for key in keys if not legends.of(*key)[0]] == []
    assert legends.of("roofline", "l2_intensity")[1] == "FLOP/B"
    assert legends.of("kernels", "total_ns")[0].endswith("Unit: time, in ns, µs, ms or s.")


@pytest.mark.parametrize(
    ("value", "text"), [(0.00099996, "0.00100"), (0.00001234, "0.0000123"), (1e-30, "0")]
)
def test_a_small_number_has_no_exponent(value, text):
    assert display.cell("hbm_intensity", value) == text


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("./build/solver input.py", "solver"),
        ("/opt/bin/python3.10 -u /home/x/train.py 5", "train.py"),
        ("", ""),
    ],
)
def test_a_program_is_named_without_its_directory(command, name):
    assert program_name(command.split()) == name


@pytest.mark.parametrize(
    ("profile", "title"),
    [
        ("compute/vcopy-mi200", "vcopy"),
        ("rocpd/llama-rdna4", "llama-bench"),
        ("v3-json/tracelens", "train.py"),
    ],
)
def test_a_real_profile_is_titled_after_its_program(corpus, profile, title):
    assert f"<h1>{title}</h1>" in rp.load(corpus / profile)._repr_html_()


def test_a_kernel_whose_only_duration_is_impossible_has_no_distribution(corpus, tmp_path):
    text = rp.load(corpus / "v1/course-bad-begin").report(tmp_path / "r.html").read_text()

    assert "mat_mult" in text and "Duration of a dispatch" not in text


def test_figures_and_the_notebook_display_say_that_they_are_simulated():
    trace = rp.Trace(small_run())

    figures = [trace.plot_kernels(), trace.plot_distributions(), trace.plot_timeline()]

    assert all("simulated" in figure.layout.title.text for figure in figures)
    assert list(figures[0].data[0].x) == [0.019999, 0.017001]
    assert "Simulated" in trace._repr_html_() and "ns::k&lt;float, 2&gt;" in trace._repr_html_()
    assert "simulated" in repr(trace) and 'href="#' not in trace._repr_html_()


@pytest.mark.parametrize(
    ("figure", "title"),
    [("roofline", "Roofline"), ("steps", "Time of each step"), ("queue", "Work launched")],
)
def test_the_figures_of_a_pytorch_trace(figure, title):
    drawn = getattr(rp.load(pytorch_samples.HERE / "before"), f"plot_{figure}")()

    assert drawn.layout.title.text.startswith(title)
    assert any(len(series.y) for series in drawn.data)
