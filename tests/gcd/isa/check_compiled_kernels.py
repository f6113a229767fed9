"""The decoder against llvm-objdump, on every kernel that the other tests compiled.

`make test` runs it after them. It reads the tests' own cache, which tests/conftest.py names.
"""

import re
import struct

from rocprof_py.native import cache
from tests.gcd.assembly import disagreements, objdump

_AMDGPU_HSA_ELF = b"\x7fELF\x02\x01\x01\x40"
_FILES_AT_ONCE = 200


def code_objects(data):
    """The ELF files within a cache entry, which may be a record, a bundle or a whole program."""
    for match in re.finditer(re.escape(_AMDGPU_HSA_ELF), data):
        sections, size, count = struct.unpack_from("<Q10xHH", data, match.start() + 40)
        yield data[match.start() : match.start() + sections + size * count]


def test_every_compiled_kernel_reads_as_in_llvm(tmp_path):
    entries = (path.read_bytes() for path in cache.directory().rglob("*") if path.is_file())
    paths = []
    for number, code in enumerate({code for data in entries for code in code_objects(data)}):
        paths.append(tmp_path / f"{number}.co")
        paths[-1].write_bytes(code)
    theirs = {}
    for first in range(0, len(paths), _FILES_AT_ONCE):
        theirs |= objdump(*paths[first : first + _FILES_AT_ONCE])
    print(f"{len(paths)} code objects, {len(theirs)} distinct instructions")
    assert len(paths) > 100, "run the other tests first"
    assert not disagreements(theirs)[:20]
