"""The command line. A subcommand is a module of this package with a function named `command`."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable, Sequence
from typing import Any

from rocprof_py.cli import _streams
from rocprof_py.console import say
from rocprof_py.errors import RocprofError

SUBCOMMANDS = {
    "summary": "rank the kernels and say what limits each",
    "report": "write a self-contained HTML report",
    "inspect": "show a kernel or a dispatch in depth",
    "roofline": "place kernels on the roofline",
    "diff": "compare two runs",
    "compare": "run a program on several simulated GPUs, side by side",
    "merge": "put the ranks of a job on one clock",
    "convert": "rewrite a profile in another format",
    "view": "open a timeline in Perfetto",
    "plan": "pack counters into the fewest passes",
    "tune": "run a program once, and measure what each fix would save",
    "hotspots": "show time and traffic by source line",
    "debug": "step through a kernel, as rocgdb does",
    "waves": "halt a dispatch, and list its waves and registers",
    "cc": "compile as hipcc does",
    "nvcc": "compile CUDA as nvcc does",
    "hipify": "convert CUDA sources to HIP",
    "info": "describe the simulated GPU, as rocminfo does",
    "examples": "copy the manual's programs and sample profiles here",
}
_USAGE_STATUS = 2


class Finished(Exception):
    """Ends a command with a status that passes through as it is."""

    def __init__(self, status: int) -> None:
        self.status = status


def main(argv: Sequence[str] | None = None) -> int:
    """Run a subcommand if the first word names one, and otherwise profile a program."""
    words = list(sys.argv[1:] if argv is None else argv)
    name = words.pop(0) if words and words[0] in SUBCOMMANDS else "run"
    return run_command(name, words)


def run_command(name: str, words: list[str]) -> int:
    with _streams.guarded():
        try:
            status = _status(name, words)
            sys.stdout.flush()
        except _streams.OutputFailed as failure:
            if not failure.reader_left:
                say(f"error: {failure}")
            return 1
    return status


def _status(name: str, words: list[str]) -> int:
    try:
        return _invoke(name, words)
    except Finished as finished:
        return finished.status
    except RocprofError as error:
        say(f"error: {error}")
        return 1


def _invoke(name: str, words: list[str]) -> int:
    module = importlib.import_module(f"{__name__}.{name}")
    if hasattr(module, "main"):  # a command whose options are not ours to parse
        return int(module.main(words))
    import typer

    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    settings: dict[str, Any] = {"help_option_names": ["-h", "--help"]}
    app.command(context_settings=settings, epilog=getattr(module, "EPILOG", None))(module.command)
    command = typer.main.get_command(app)
    for parameter in [*command.params, command.get_help_option(typer.Context(command, **settings))]:
        if parameter is not None and getattr(parameter, "is_flag", False):
            parameter.metavar = " "  # instead of the type that help would show
    if hasattr(module, "rewritten"):
        words = module.rewritten(command, words)
    if hasattr(module, "runs_a_program"):
        _end_options_at_the_program(command, words, module.runs_a_program, warn=name != "run")
    try:
        command(words, prog_name="rocprof-py" if name == "run" else f"rocprof-py {name}")
    except SystemExit as end:
        # rocprof ends with 1 for a wrong option.
        return 1 if name == "run" and end.code == _USAGE_STATUS else int(end.code or 0)
    return 0


def _end_options_at_the_program(
    command: Any, words: list[str], runs_a_program: Callable[[str, dict[str, Any]], bool], warn: bool
) -> None:
    """What follows a program is its own, whereas options may follow an input that is only read."""
    command.context_settings["allow_interspersed_args"] = False
    parsed = command.make_context("", list(words), resilient_parsing=True).params
    first, *rest = parsed["program"] or [""]
    if not runs_a_program(first, parsed):
        command.context_settings["allow_interspersed_args"] = True
    elif warn and "--" not in words:
        ours = {option for parameter in command.params for option in parameter.opts if option.startswith("-")}
        if late := [word for word in rest if word.partition("=")[0] in ours]:
            say(f"warning: {' '.join(late)} goes to the program. To give it to us, put it before {first}")
