"""Metric definitions from a file (`-m`), which replace the built-in ones."""

from __future__ import annotations

import dataclasses
from pathlib import Path

from rocprof_py.errors import RocprofError
from rocprof_py.pmc import expression
from rocprof_py.pmc.built_in import built_in
from rocprof_py.pmc.definitions import Definitions, Metric
from rocprof_py.pmc.markup import Element, read_elements
from rocprof_py.targets import DEFAULT_ARCHITECTURE, Architecture, find_architecture

_BASIC_FILE, _DERIVED_FILE = "gfx_metrics.xml", "metrics.xml"


def read_metric_file(path: Path, architecture: Architecture = DEFAULT_ARCHITECTURE) -> Definitions:
    """The architecture's section, and `global`. Including one of rocprof's own files brings in ours."""
    sections = read_elements(path, built_in=(_BASIC_FILE, _DERIVED_FILE))
    included = {section.attributes["file"] for section in sections if section.tag == "#include"}
    ours, target, tags = built_in(architecture), architecture.name, {section.tag for section in sections}
    definitions = dataclasses.replace(
        ours,
        counters=dict(ours.counters) if included else {},
        metrics=dict(ours.metrics) if _DERIVED_FILE in included else {},
        foreign=ours.foreign | _for_others(sections, architecture),
    )
    own = _section(
        sections, next((tag for tag in (target, *architecture.aliases) if tag in tags), target), ()
    )
    for name, element in _section(sections, "global", ()).items():
        if own.setdefault(name, element) is not element:
            raise element.error(f"{name} is defined twice", f"It is also on line {own[name].line}.")
    for name, element in own.items():
        try:
            _define(definitions, name, element)
        except RocprofError as error:
            raise element.error(error.message, error.remedy) from error
    if not definitions.counters:
        others = sorted(tags - {target, "global"})
        raise RocprofError(
            f"no basic counter is defined for {target}"
            + (f", only for {', '.join(others)}" if others else ""),
            path=path,
            line=next((section.line for section in sections if section.path == path), 1),
            remedy=f'Add a <{target}> section, or begin the file with #include "{_BASIC_FILE}".',
        )
    return definitions


def _for_others(sections: list[Element], architecture: Architecture) -> dict[str, str]:
    """A remedy for each name in another architecture's section."""
    return {
        element.attributes.get("name", "").upper(): (
            f"{element.path} defines it for {section.tag}. Put it in <global> or <{architecture.name}> too."
        )
        for section in sections
        if find_architecture(section.tag) not in (None, architecture)
        for element in section.children
    }


def _section(sections: list[Element], tag: str, within: tuple[str, ...]) -> dict[str, Element]:
    """The metrics of all sections with a tag, and those of their bases that they do not define themselves."""
    own: dict[str, Element] = {}
    inherited: dict[str, Element] = {}
    for section in (section for section in sections if section.tag == tag):
        for element in section.children:
            name = element.attributes.get("name")
            if element.tag != "metric" or not name:
                raise element.error("expected a <metric> with a name")
            if own.setdefault(name, element) is not element:
                raise element.error(f"{name} is defined twice", f"It is also on line {own[name].line}.")
        if base := section.attributes.get("base", "").lower():
            if base in (*within, tag) or len(within) > 8:
                raise section.error(f"the section {tag} is its own base")
            inherited |= _section(sections, base, (*within, tag))
    return inherited | own


def _define(definitions: Definitions, name: str, element: Element) -> None:
    attributes = element.attributes
    definitions.counters.pop(name, None)
    definitions.metrics.pop(name, None)
    if "expr" in attributes:
        expression.parse(attributes["expr"])
        place = str(element.path), element.line
        definitions.metrics[name] = Metric(name, attributes["expr"], attributes.get("descr", ""), *place)
    elif "block" in attributes and (event := attributes.get("event", "")).isdecimal() and len(event) < 10:
        definitions.counters[name] = definitions.counter_for_event(attributes["block"].upper(), int(event))
    else:
        raise RocprofError(f"{name} needs either expr, or block and a numeric event")
