"""The report in a real browser, with no network."""

import json
import re
import subprocess
from html import unescape

import pytest

import rocprof_py as rp
from rocprof_py.trace import columns
from rocprof_py.trace.model import concat
from tests.tools import need_program
from tests.traces import small_run, two_ranks

MARKUP = '</script><img src=x onerror="console.error(1)"><a href="x">%{y}</a><!--'
PROBE = """<script>
setTimeout(() => {
  const canvas = document.getElementById("timeline-rows");
  const box = canvas.getBoundingClientRect();
  const mouse = (type, x, y = 5) =>
    canvas.dispatchEvent(new MouseEvent(type, { bubbles: 1, clientX: box.left + x, clientY: box.top + y }));
  const seen = { whole: canvas.dataset.view, tips: [] };
  const pixels = canvas.getContext("2d").getImageData(200, 0, canvas.width - 200, canvas.height).data;
  seen.inked = pixels.filter((value, i) => i % 4 === 3 && value).length / (pixels.length / 4);
  for (let y = 11; y < box.height; y += 22) {
    mouse("mousemove", 150 + (box.width - 150) * 0.36, y);
    const tip = document.getElementById("timeline-tip");
    if (!tip.hidden) seen.tips.push(tip.textContent);
  }
  const middle = (150 + box.width) / 2;
  window.requestAnimationFrame = (draw) => setTimeout(draw);
  mouse("mousedown", 150), mouse("mousemove", middle), mouse("mouseup", middle);
  setTimeout(() => {
    seen.zoomed = canvas.dataset.view;
    seen.figures = document.querySelectorAll(".figure .main-svg:first-child").length;
    seen.injected = document.querySelectorAll("main img, main a:not([href^='#'])").length;
    document.body.dataset.seen = JSON.stringify(seen);
  }, 300);
}, 3000);
</script>"""


def browse(path):
    """What the probe sees on the page, and the page's console messages."""
    probed = path.with_name("probed.html")
    probed.write_text(path.read_text().replace("</body></html>\n", f"{PROBE}</body></html>"))
    options = [
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--enable-logging=stderr",
        "--window-size=1280,900",
    ]
    options += ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    options += [f"--user-data-dir={path.parent / 'browser'}", "--virtual-time-budget=20000", "--dump-dom"]
    browser = need_program("chromium", "chromium-browser", "google-chrome")
    done = subprocess.run([browser, *options, probed.as_uri()], capture_output=True, text=True, timeout=200)
    console = [line for line in done.stderr.splitlines() if ":CONSOLE" in line]
    seen = re.search(r'<body data-seen="([^"]*)"', done.stdout)
    assert seen, console
    return json.loads(unescape(seen[1])), console


def test_the_page_draws_zooms_and_keeps_names_as_text(tmp_path):
    trace = small_run()
    kernels = columns.with_columns(
        trace.kernels,
        name=columns.map_text(trace.kernels["name"], lambda name: name.replace("vecCopy", MARKUP)),
    )
    for kind in ("ADD", "MUL", "TRANS", "FMA"):
        kernels = kernels.append_column(f"SQ_INSTS_VALU_{kind}_F32", [[1000] * 4])
    for counter in ("FetchSize", "WriteSize", MARKUP):
        kernels = kernels.append_column(counter, [[50.0] * 4])

    seen, console = browse(
        rp.Trace(trace.replace(kernels=kernels).with_warnings(MARKUP)).report(tmp_path / "r.html")
    )

    assert console == []
    assert (seen["figures"], seen["injected"], seen["whole"]) == (2, 0, "0:50000")
    assert int(seen["zoomed"].removeprefix("0:")) == pytest.approx(25_000, abs=60)
    assert f"{MARKUP}\n10.0 µs, from 15.00 µs" in seen["tips"]
    assert 0.2 < seen["inked"] < 0.8


def test_a_real_pytorch_trace_has_no_console_errors(tmp_path, corpus):
    seen, console = browse(rp.load(corpus / "kineto/qwen-mi300").report(tmp_path / "r.html"))

    assert (
        console == []
        and seen["figures"] == 1
        and any(tip.startswith("ProfilerStep#6") for tip in seen["tips"])
    )


def test_a_job_gets_its_heat_map_and_matrix_and_no_hosts_or_paths(tmp_path):
    trace = concat(two_ranks()).with_warnings(
        "rank 2 is damaged: /home/someone/secret/r.rank2.json: it is empty"
    )

    path = rp.Trace(trace).report(tmp_path / "r.html")

    seen, console = browse(path)
    assert console == [] and seen["figures"] == 3
    page = path.read_text().partition("<script")[0]
    assert "damaged: r.rank2.json" in page and "secret" not in page and "nid001" not in page


def test_figures_and_the_notebook_display_say_that_they_are_simulated():
    trace = rp.Trace(small_run())

    figures = [trace.plot_kernels(), trace.plot_distributions(), trace.plot_timeline()]

    assert all("simulated" in figure.layout.title.text for figure in figures)
    assert list(figures[0].data[0].x) == [0.019999, 0.017001]
    assert "Simulated" in trace._repr_html_() and "ns::k&lt;float, 2&gt;" in trace._repr_html_()
    assert "simulated" in repr(trace)
