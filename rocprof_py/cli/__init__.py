"""The command line. A subcommand is a module of this package with a function named `command`."""

from __future__ import annotations

import importlib
import os
import sys
from collections.abc import Sequence
from typing import Any

from rocprof_py.errors import RocprofError

SUBCOMMANDS = {
    "summary": "rank the kernels and say what limits each",
    "report": "write a self-contained HTML report",
    "roofline": "place kernels on the roofline",
    "diff": "compare two runs",
    "merge": "put the ranks of a job on one clock",
    "convert": "rewrite a profile in another format",
    "view": "open a timeline in Perfetto",
    "plan": "pack counters into the fewest passes",
    "hotspots": "show time and traffic by source line",
    "waves": "show the waves of a dispatch on a timeline",
    "cc": "compile as hipcc does",
    "info": "describe the simulated GPU, as rocminfo does",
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
    try:
        return _invoke(name, words)
    except Finished as finished:
        return finished.status
    except RocprofError as error:
        print(f"rocprof-py: error: {error}", file=sys.stderr)
        return 1
    except BrokenPipeError:  # as from `| head`; the interpreter would try to flush again at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1


def _invoke(name: str, words: list[str]) -> int:
    module = importlib.import_module(f"{__name__}.{name}")
    if hasattr(module, "main"):  # a command whose options are not ours to parse
        return int(module.main(words))
    import typer

    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    settings: dict[str, Any] = {
        "help_option_names": ["-h", "--help"],
        "allow_interspersed_args": not getattr(module, "RUNS_A_PROGRAM", False),
    }
    app.command(context_settings=settings, epilog=getattr(module, "EPILOG", None))(module.command)
    command = typer.main.get_command(app)
    for parameter in [*command.params, command.get_help_option(typer.Context(command, **settings))]:
        if parameter is not None and getattr(parameter, "is_flag", False):
            parameter.metavar = " "  # instead of the type that help would show
    try:
        command(words, prog_name="rocprof-py" if name == "run" else f"rocprof-py {name}")
    except SystemExit as end:
        # rocprof ends with 1 for a wrong option.
        return 1 if name == "run" and end.code == _USAGE_STATUS else int(end.code or 0)
    return 0
