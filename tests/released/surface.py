"""Lists the public surface of the rocprof-py that this Python has, a fact a line.

`python surface.py > surface.txt` with a release's Python pins that release. A later one may only add lines.
"""

import enum
import importlib
import inspect
import re
import sys
import typing
from pathlib import Path
from types import SimpleNamespace

import typer
from elftools.elf.elffile import ELFFile

import rocprof_py
from rocprof_py import cli

_MODULES = ("rocprof_py", "rocprof_py.hip", "rocprof_py.roctx")
# What calls return, though no module exports it.
_RETURNED = {
    "profile()": "rocprof_py.api.profile:Profile",
    "waves()": "rocprof_py.api.waves:Halt",
    "stream()": "rocprof_py.hip.streams:Stream",
    "event()": "rocprof_py.hip.streams:Event",
}
_INTERNAL_VARIABLES = {"MPI", "MPI_ROSTER", "SITE", "SPOOL"}
_PLAIN = (type(None), bool, int, float, str, tuple)


def _parameters(label, function):
    """Each way in which an argument can be given, or left out."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return
    for position, parameter in enumerate(parameters):
        if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            yield f"{label} keyword {parameter.name}"
        if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.POSITIONAL_ONLY):
            yield f"{label} position {position} {parameter.name}"
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            yield f"{label} takes {parameter.kind.description}"
        elif parameter.default is parameter.empty:
            yield f"{label} requires {parameter.name}"
        elif isinstance(parameter.default, _PLAIN):
            yield f"{label} default {parameter.name}={parameter.default!r}"


def _members(label, value):
    yield label
    if inspect.isfunction(value) or inspect.isclass(value):
        yield from _parameters(label, value)
    if inspect.isclass(value):
        own = [kind for kind in value.__mro__ if kind.__module__.startswith("rocprof_py")]
        for name, member in {
            name: member for kind in own[::-1] for name, member in vars(kind).items()
        }.items():
            if not name.startswith("_"):
                yield from _members(f"{label}.{name}", member)
    elif isinstance(value, SimpleNamespace):
        yield from (f"{label}.{name}" for name in vars(value))
    elif inspect.ismodule(value):
        for name, member in vars(value).items():
            if not name.startswith("_") and getattr(member, "__module__", None) == value.__name__:
                yield from _members(f"{label}.{name}", member)


def python():
    for module in map(importlib.import_module, _MODULES):
        for name in module.__all__:
            yield from _members(f"{module.__name__}.{name}", getattr(module, name))
    for label, place in _RETURNED.items():
        module, _, name = place.partition(":")
        facts = _members(label, getattr(importlib.import_module(module), name))
        yield from (fact for fact in facts if fact.startswith(f"{label}."))


def _choices(hint):
    kinds = (hint, *typing.get_args(hint))
    return [choice for kind in kinds if isinstance(kind, enum.EnumType) for choice in kind]


def commands():
    for name in ("run", *cli.SUBCOMMANDS):
        yield name
        module = importlib.import_module(f"rocprof_py.cli.{name}")
        if hasattr(module, "command"):
            app = typer.Typer(add_completion=False)
            app.command()(module.command)
            for parameter in typer.main.get_command(app).params:
                for option in (*parameter.opts, *parameter.secondary_opts):
                    if option.startswith("-"):
                        yield f"{name} {option} {'alone' if parameter.is_flag else 'VALUE'}"
                        choices = _choices(typing.get_type_hints(module.command)[parameter.name])
                        yield from (f"{name} {option} {choice.value}" for choice in choices)


def variables():
    for path in Path(rocprof_py.__file__).parent.rglob("*"):
        if path.suffix in (".py", ".c"):
            names = set(re.findall(r'"ROCPROF_PY_(\w+)"', path.read_text()))
            yield from (f"ROCPROF_PY_{name}" for name in names - _INTERNAL_VARIABLES)


def _symbols(path):
    with path.open("rb") as file:
        elf = ELFFile(file)
        versions, defined = elf.get_section_by_name(".gnu.version"), elf.get_section_by_name(".gnu.version_d")
        nodes = (
            {node["vd_ndx"]: next(names).name for node, names in defined.iter_versions()} if defined else {}
        )
        for index, symbol in enumerate(elf.get_section_by_name(".dynsym").iter_symbols()):
            if symbol["st_shndx"] != "SHN_UNDEF" and symbol["st_info"]["type"] == "STT_FUNC":
                node = nodes.get(versions.get_symbol(index)["ndx"]) if nodes else None
                yield f"{symbol.name}@{node}" if node else symbol.name


def libraries():
    from rocprof_py.runtime.abi.root import rocm_path

    root = rocm_path()
    for path in root.rglob("*"):
        name = path.relative_to(root)
        if path.is_file() and "rocprof" not in name.parent.parts and "rocprof_py" not in path.name:
            yield str(name)
            if ".so" in path.suffixes and not path.is_symlink():
                yield from (f"{name} {symbol}" for symbol in _symbols(path))


KINDS = {"python": python, "command": commands, "variable": variables, "rocm": libraries}

if __name__ == "__main__":
    sys.stdout.writelines(sorted({f"{kind} {fact}\n" for kind, facts in KINDS.items() for fact in facts()}))
