"""The decoder against llvm-objdump, on every kernel that the other tests compiled.

`make test` runs it after them. It reads the tests' own cache, which tests/conftest.py names.
"""

import collections
import re
import struct

from rocprof_py.native import cache
from rocprof_py.targets import architecture_of_elf
from tests.gcd.assembly import DEVICES, disagreements, objdump

_AMDGPU_HSA_ELF = b"\x7fELF\x02\x01\x01\x40"
_MACHINE_BYTE = 48
_FILES_AT_ONCE = 200


def code_objects(data):
    """The ELF files within a cache entry, which may be a record, a bundle or a whole program."""
    for match in re.finditer(re.escape(_AMDGPU_HSA_ELF), data):
        sections, size, count = struct.unpack_from("<Q10xHH", data, match.start() + 40)
        yield data[match.start() : match.start() + sections + size * count]


def test_every_compiled_kernel_reads_as_in_llvm(tmp_path):
    entries = (path.read_bytes() for path in cache.directory().rglob("*") if path.is_file())
    by_target = collections.defaultdict(list)
    for number, code in enumerate({code for data in entries for code in code_objects(data)}):
        if architecture := architecture_of_elf(code[_MACHINE_BYTE]):
            (tmp_path / f"{number}.co").write_bytes(code)
            by_target[architecture.name].append(tmp_path / f"{number}.co")
    assert len(by_target["gfx90a"]) > 100, "run the other tests first"
    for target in DEVICES:
        theirs, paths = {}, by_target[target]
        for first in range(0, len(paths), _FILES_AT_ONCE):
            theirs |= objdump(target, *paths[first : first + _FILES_AT_ONCE])
        print(f"{target}: {len(paths)} code objects, {len(theirs)} distinct instructions")
        assert theirs
        assert not disagreements(target, theirs)[:20]
