"""Where the data that ships with the package lives."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
# A wheel carries the data inside the package; a checkout keeps it beside the package.
_ROOT = _PACKAGE / "_data" if (_PACKAGE / "_data").is_dir() else _PACKAGE.parent

COUNTERS = _ROOT / "counters"
EXAMPLES = _ROOT / "examples"
SAMPLE_TRACES = _ROOT / "sample_traces"
SCHEMAS = _ROOT / "schemas"
