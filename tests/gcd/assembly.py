"""Kernels written in assembly, and the comparison of our disassembly with LLVM's."""

import re
import subprocess
import textwrap

import numpy as np

from rocprof_py.gcd.isa.decoder import decode
from rocprof_py.gcd.isa.disassembler import disassemble
from rocprof_py.gcd.isa.opcodes import opcodes
from rocprof_py.native import zig
from rocprof_py.targets import DEFAULT_ARCHITECTURE, find_architecture
from tests.tools import need_program
from validation.machine import Machine

TIERS = ("0", "1", "2")
DEVICES = {"gfx90a": "mi250x", "gfx942": "mi300x", "gfx908": "mi100"}

# The kernel starts with its two arguments in s[8:9] and s[10:11], its workgroup's number in s12, its
# work-item's in v0, and the descriptor and address of its scratch memory in s[0:3] and flat_scratch.
_TEMPLATE = """
.amdgcn_target "amdgcn-amd-amdhsa--{target}"
.text
.protected test
.globl test
.p2align 8
.type test,@function
test:
{body}
  s_endpgm
.rodata
.p2align 6
.amdhsa_kernel test
{directives}
.end_amdhsa_kernel
.amdgpu_metadata
amdhsa.version: [1, 2]
amdhsa.kernels:
  - {{.name: test, .symbol: test.kd, .kernarg_segment_size: 16, .kernarg_segment_align: 8,
     .group_segment_fixed_size: 0, .private_segment_fixed_size: 0, .sgpr_count: 96, .vgpr_count: 128,
     .max_flat_workgroup_size: 1024, .wavefront_size: 64,
     .args: [{{.offset: 0, .size: 8, .value_kind: by_value}},
             {{.offset: 8, .size: 8, .value_kind: by_value}}]}}
.end_amdgpu_metadata
"""
_START = """
  s_mov_b32 s12, s8
  s_mov_b64 flat_scratch, s[6:7]
  s_load_dwordx4 s[8:11], s[4:5], 0
  s_waitcnt lgkmcnt(0)
"""
# Where scratch is architected there is no descriptor.
_ARCHITECTED_START = """
  s_mov_b32 s12, s2
  s_mov_b64 s[4:5], s[0:1]
  s_load_dwordx4 s[8:11], s[4:5], 0
  s_waitcnt lgkmcnt(0)
"""
_SCRATCH = {"user_sgpr_private_segment_buffer": 1, "user_sgpr_flat_scratch_init": 1}
_OWN_DIRECTIVES = {
    "gfx90a": {**_SCRATCH, "accum_offset": 64},
    "gfx942": {"accum_offset": 64},
    "gfx908": _SCRATCH,
}
_DIRECTIVES = {
    "user_sgpr_kernarg_segment_ptr": 1,
    "next_free_vgpr": 128,
    "next_free_sgpr": 96,
    "float_denorm_mode_32": 3,
}
PROLOGUE = {"SQ_INSTS": 5, "SQ_INSTS_SALU": 2, "SQ_INSTS_SMEM": 1}
"""What the template adds to a body's counts, the end of the program included."""


def own_opcodes(target):
    """All of gfx90a's, or those that it lacks. Each comes once, whatever its encodings."""
    usual = {} if target == "gfx90a" else {opcode.name for opcode in opcodes(DEFAULT_ARCHITECTURE).values()}
    table = opcodes(find_architecture(target))
    return [one for (family, _), one in table.items() if family == one.family and one.name not in usual]


def assemble(body, start=None, target="gfx90a", **directives):
    if start is None:
        start = _ARCHITECTED_START if target == "gfx942" else _START
    directives = _DIRECTIVES | _OWN_DIRECTIVES[target] | directives
    lines = "\n".join(f".amdhsa_{name} {value}" for name, value in directives.items())
    text = _TEMPLATE.format(body=start + textwrap.dedent(body), directives=lines, target=target)
    return zig.assemble(text, find_architecture(target))


def run(
    body, given=None, words=64, *, groups=1, threads=64, lds=0, machine=None, target="gfx90a", **directives
):
    """Run a body on every tier.

    s[8:9] points to a copy of `given`, and s[10:11] to the words that are returned.
    """
    code, outputs = assemble(body, target=target, **directives), []
    for current in [machine] if machine else [Machine(DEVICES[target], tier=tier) for tier in TIERS]:
        source = current.array(np.zeros(1, np.uint32) if given is None else given)
        output = current.zeros(words, np.uint32)
        current.launch(current.load(code).kernels["test"], groups, threads, source, output, lds=lds)
        outputs.append(output.copy())
    np.testing.assert_array_equal(outputs, outputs[:1] * len(outputs), "the tiers disagree")
    return outputs[0]


def counters(body, given=None, *, groups=1, threads=64, lds=0, target="gfx90a", **directives):
    """The counters of a body, each added over its instances."""
    machine = Machine(DEVICES[target])
    source = machine.array(np.zeros(1 << 16, np.uint32) if given is None else given)
    kernel = machine.load(assemble(body, target=target, **directives)).kernels["test"]
    result = machine.launch(kernel, groups, threads, source, machine.zeros(1 << 16), lds=lds)
    return {name: sum(values) for name, values in result.counters.items()}


def objdump(target, *paths):
    """What llvm-objdump makes of some files: text by encoding."""
    program = need_program("llvm-objdump-19")
    listing = subprocess.run(
        [program, "-d", f"--mcpu={target}", *paths], capture_output=True, text=True, check=True
    ).stdout
    return {
        b"".join(bytes.fromhex(word)[::-1] for word in words.split()): text
        for text, words in set(re.findall(r"^\t(.*?)\s*// \w+:((?: [0-9A-F]{8})+)", listing, re.MULTILINE))
    }


def disagreements(target, theirs):
    """The instructions that we spell otherwise than LLVM, or give another length."""
    found = []
    for encoding, text in theirs.items():
        if text.startswith(".long") or not any(encoding):  # Not an instruction to that release, or padding.
            continue
        instruction = decode(encoding + bytes(4), 0, find_architecture(target))
        ours = disassemble(instruction)
        if instruction.target is not None or instruction.opcode.opaque:  # LLVM names a target by its symbol.
            ours, text = ours.split()[0], text.split()[0]
        if (ours, instruction.size) != (text, len(encoding)):
            found.append((encoding.hex(), ours, text))
    return found
