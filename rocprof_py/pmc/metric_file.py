"""Metric definitions from a file (`-m`), which replace the built-in ones."""

from __future__ import annotations

from pathlib import Path

from rocprof_py.errors import RocprofError
from rocprof_py.pmc import expression
from rocprof_py.pmc.definitions import Definitions, Metric, built_in, counter_for_event
from rocprof_py.pmc.markup import Element, read_elements

_BASIC_FILE, _DERIVED_FILE = "gfx_metrics.xml", "metrics.xml"


def read_metric_file(path: Path) -> Definitions:
    """Our architecture's section, and `global`. Including one of rocprof's own files brings in ours."""
    sections = read_elements(path, built_in=(_BASIC_FILE, _DERIVED_FILE))
    included = {section.attributes["file"] for section in sections if section.tag == "#include"}
    definitions = Definitions(
        dict(built_in().counters) if included else {},
        dict(built_in().metrics) if _DERIVED_FILE in included else {},
    )
    target = definitions.architecture.name
    own = _section(sections, target, ())
    for name, element in _section(sections, "global", ()).items():
        if own.setdefault(name, element) is not element:
            raise element.error(f"{name} is defined twice", f"It is also on line {own[name].line}.")
    for name, element in own.items():
        try:
            _define(definitions, name, element)
        except RocprofError as error:
            raise element.error(error.message, error.remedy) from error
    if not definitions.counters:
        others = sorted({section.tag for section in sections} - {target, "global"})
        raise RocprofError(
            f"no basic counter is defined for {target}"
            + (f", only for {', '.join(others)}" if others else ""),
            path=path,
            line=next((section.line for section in sections if section.path == path), 1),
            remedy=f'Add a <{target}> section, or begin the file with #include "{_BASIC_FILE}".',
        )
    return definitions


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
        definitions.counters[name] = counter_for_event(attributes["block"].upper(), int(event))
    else:
        raise RocprofError(f"{name} needs either expr, or block and a numeric event")
