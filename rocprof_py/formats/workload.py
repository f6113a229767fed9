"""Writing a directory that `rocprof-compute analyze` accepts. `loading.runs` reads one."""

from __future__ import annotations

import csv
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from rocprof_py.analysis import gpus
from rocprof_py.analysis.counters import accumulators
from rocprof_py.analysis.gpus import Machine
from rocprof_py.console import printable
from rocprof_py.errors import RocprofError
from rocprof_py.formats.csv.summaries import ROOF_HEADINGS
from rocprof_py.formats.io import formulas
from rocprof_py.formats.io.staging import Stage
from rocprof_py.trace import columns
from rocprof_py.trace.model import TraceData

_LAUNCH = {
    "Kernel_Name": "name",
    "GPU_ID": "device",
    "Grid_Size": "grid_size",
    "Workgroup_Size": "workgroup_size",
    "LDS_Per_Workgroup": "lds_bytes",
    "Scratch_Per_Workitem": "scratch_bytes",
    "Arch_VGPR": "arch_vgprs",
    "Accum_VGPR": "accum_vgprs",
    "SGPR": "sgprs",
    "wave_size": "wave_size",
    "Start_Timestamp": "begin_ns",
    "End_Timestamp": "end_ns",
}
_UNKNOWN = (
    *("command", "timestamp", "hostname", "cpu_model", "sbios", "linux_distro", "linux_kernel_version"),
    *("amd_gpu_kernel_version", "cpu_memory", "gpu_memory", "rocm_version"),
)


def write(trace: TraceData, directory: Path, stage: Stage) -> None:
    kernels = trace.kernels
    if not trace.counter_names or kernels["end_ns"].null_count:
        raise RocprofError(
            "a rocprofiler-compute workload needs dispatches with counters and timestamps",
            remedy="Profile with -i roofline --timestamp on, or with a counter file of your own.",
        )
    machine = gpus.machine(trace)
    # A column with no value in any row stops rocprof-compute, so those are left out.
    launch = {"Dispatch_ID": pa.array(np.arange(kernels.num_rows))}
    launch |= {
        theirs: kernels[ours] for theirs, ours in _LAUNCH.items() if not columns.is_absent(kernels[ours])
    }
    launch["Kernel_Name"] = columns.map_text(launch["Kernel_Name"], formulas.guarded).cast(pa.string())
    launch.setdefault("GPU_ID", columns.repeated(0, kernels.num_rows, pa.int32()))
    counters = {name: kernels[name] for name in trace.counter_names if not columns.is_absent(kernels[name])}
    levels = {level: counters.pop(name) for level, name in accumulators(list(counters)).items()}
    _write_table(launch | counters, stage(directory / "pmc_perf.csv"))
    for level, accumulated in levels.items():
        # Its formulas for one of these files look up their other counters in that same file.
        beside = {
            name: values
            for name, values in counters.items()
            if name.startswith(("SQ_", "GRBM_")) and "ACCUM" not in name
        }
        _write_table(
            launch | beside | {"SQ_ACCUM_PREV_HIRES": accumulated}, stage(directory / f"{level}.csv")
        )
    _write_row(_system(machine, directory.name, trace.info.simulated), stage(directory / "sysinfo.csv"))
    roofs = {
        heading + bound: machine.roofs.get(roof, 0)
        for roof, heading in ROOF_HEADINGS.items()
        for bound in ("", "Low", "High")
    }
    _write_row({"device": 0, **roofs}, stage(directory / "roofline.csv"))


def _write_table(named: dict[str, columns.Array], path: Path) -> None:
    with path.open("wb") as file:
        pyarrow.csv.write_csv(pa.table(list(named.values()), list(map(formulas.guarded, named))), file)


def _write_row(row: dict[str, object], path: Path) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows([row, row.values()])


def _system(machine: Machine, name: str, simulated: bool) -> dict[str, object]:
    arch, chip = machine.architecture, machine.chip
    model = chip.name.split()[-1]
    return {
        "workload_name": formulas.guarded(printable(name)),
        "ip_blocks": "SQ|LDS|SQC|TA|TD|TCP|TCC|SPI|CPC|CPF|roofline",
        "version": 3,
        **dict.fromkeys(_UNKNOWN, "unknown"),
        "vbios": "simulated by rocprof-py" if simulated else "unknown",
        "compute_partition": "SPX" if arch.partitioned else "NA",
        "memory_partition": "NPS1" if arch.partitioned else "NA",
        "gpu_series": arch.series,
        "gpu_model": arch.workload_models.get(model, arch.series),
        "gpu_arch": arch.name,
        "gpu_l1": chip.l1_bytes // 1024,
        "gpu_l2": chip.l2_bytes // 1024,
        "cu_per_gpu": chip.compute_units,
        "simd_per_cu": arch.simds_per_cu,
        "se_per_gpu": chip.shader_engines,
        "wave_size": arch.wave_size,
        "workgroup_max_size": arch.max_workgroup_size,
        "max_waves_per_cu": machine.wave_slots_per_cu,
        **dict.fromkeys(("max_sclk", "cur_sclk"), chip.clock_mhz),
        **dict.fromkeys(("max_mclk", "cur_mclk"), chip.memory_clock_mhz),
        "total_l2_chan": machine.l2_channels,
        "lds_banks_per_cu": arch.lds_banks,
        "sqc_per_gpu": arch.scalar_caches * chip.dies,
        "pipes_per_gpu": 4,
        "hbm_bw": machine.peaks["HBM"],
        "num_xcd": chip.dies,
    }
