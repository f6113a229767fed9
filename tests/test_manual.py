"""The commands and the Python in the README and the manual really run, and their links lead somewhere.

A page's `sh` and `python` blocks run in order in one directory, and its Python blocks share their variables.
A block that cannot run here, such as an installation or a batch job, follows `<!-- not run: why -->`.
"""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from scripts import guides
from tests.tools import need_package, need_program

REPOSITORY = Path(__file__).parents[1]
GUIDES = sorted(REPOSITORY.glob("docs/guide/*.md"))
BLOCK = re.compile(r"^(<!-- not run: .*? -->\n+)?```(\w*)\n((?s:.*?))^```", re.MULTILINE)
RUN_ELSEWHERE = [*GUIDES, REPOSITORY / "docs/frameworks.md", REPOSITORY / "docs/pytorch-programs.md"]
NEEDS = {
    "jacobi_omp": (need_program, "clang-19"),
    "opencl_scan": (need_package, "pyopencl"),
    "triton": (need_package, "triton"),
}

# A block of plain `rocprof-py` commands runs in this process, which spares each the import of pandas.
RUN_BLOCKS = r"""
import re, shlex, subprocess, sys
from rocprof_py.cli import main
scope = {"__name__": "__main__"}
for name in sys.argv[1:]:
    print("running", name, file=sys.stderr, flush=True)
    text = open(name).read()
    if not name.endswith(".sh"):
        exec(compile(text, name, "exec"), scope)
    elif re.fullmatch(r"(rocprof-py [-\w ./,:%=]*( #.*)?\n)+", text):
        for line in text.splitlines():
            assert main(shlex.split(line, comments=True)[1:]) == 0, line
    else:
        subprocess.run(["sh", "-e", name], check=True)
"""


def name_of(page):
    return str(page.relative_to(REPOSITORY).with_suffix("")).removeprefix("docs/")


def runnable_blocks(page):
    blocks = BLOCK.findall(page.read_text())
    return [
        (language, text) for skipped, language, text in blocks if language in ("sh", "python") and not skipped
    ]


@pytest.mark.parametrize(
    "page",
    [page for page in guides.PAGES if runnable_blocks(page) and page not in RUN_ELSEWHERE],
    ids=name_of,
)
def test_the_blocks_of_a_page_run(page, tmp_path):
    names = []
    for language, text in runnable_blocks(page):
        for need, name in (NEEDS[word] for word in NEEDS if word in text):
            need(name)
        names.append(f"block{len(names) + 1}.{'sh' if language == 'sh' else 'py'}")
        (tmp_path / names[-1]).write_text(text)
    for directory in ("examples", "sample_traces", "counters"):
        (tmp_path / directory).symlink_to(REPOSITORY / directory)

    done = subprocess.run(
        [sys.executable, "-c", RUN_BLOCKS, *names],
        cwd=tmp_path,
        env=guides.environment(),
        capture_output=True,
        text=True,
    )

    assert done.returncode == 0, done.stderr


def words_and_figures(text):
    """Without the layout of its tables, and with times in nanoseconds."""
    figure = re.compile(r"(\d[\d,]*(?:\.\d+)?)(?:\s+(ns|µs|ms)\b)?")
    scale = {"µs": 1e3, "ms": 1e6}
    figures = [float(number.replace(",", "")) * scale.get(unit, 1) for number, unit in figure.findall(text)]
    return figure.sub("#", text.replace("─", "")).split(), figures


@pytest.mark.parametrize(
    "path", [page for page in guides.PAGES_WITH_OUTPUT if page not in guides.EXACT_PAGES], ids=name_of
)
def test_a_page_shows_what_its_commands_print(path):
    """A figure may drift a little with the model. `make docs` writes them anew."""
    page = path.read_text()

    (words, figures), (new_words, new_figures) = map(words_and_figures, (page, guides.renewed(page)))

    assert "```text\n\n```" not in page
    assert words == new_words
    assert figures == pytest.approx(new_figures, rel=0.15)


@pytest.mark.parametrize("path", guides.EXACT_PAGES, ids=name_of)
def test_another_page_shows_exactly_what_its_commands_print(path):
    page = path.read_text()

    assert "```text\n\n```" not in page
    assert page == guides.renewed(page)


@pytest.mark.parametrize("page", GUIDES, ids=name_of)
def test_every_block_of_a_guide_shows_its_output(page):
    """Only the tests of that output run a guide's blocks."""
    assert len(runnable_blocks(page)) == page.read_text().count("<!-- prints: ")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", guides.PAGES, ids=name_of)
def test_the_links_of_a_page_lead_somewhere(page):
    for name, anchor in re.findall(
        r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", BLOCK.sub("", page.read_text())
    ):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"
