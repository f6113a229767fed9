"""Which rank of a parallel job a process is, from what its launcher puts in the environment."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

# The variables for the rank and for the size. An MPI launcher inside a Slurm job comes before Slurm.
_LAUNCHERS = (
    ("OMPI_COMM_WORLD_RANK", ("OMPI_COMM_WORLD_SIZE",)),
    ("MV2_COMM_WORLD_RANK", ("MV2_COMM_WORLD_SIZE",)),
    ("PALS_RANKID", ("PMI_SIZE",)),
    ("PMI_RANK", ("PMI_SIZE",)),
    ("PMIX_RANK", ("SLURM_STEP_NUM_TASKS",)),
    ("SLURM_PROCID", ("SLURM_STEP_NUM_TASKS", "SLURM_NTASKS")),
)
_LOCAL_SIZES = (
    *("OMPI_COMM_WORLD_LOCAL_SIZE", "MV2_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS", "PALS_LOCAL_SIZE"),
    "SLURM_STEP_TASKS_PER_NODE",
)


class Job(NamedTuple):
    rank: int
    size: int | None


def find_job(environment: Mapping[str, str]) -> Job | None:
    """None for a process that no launcher started."""

    def number(name: str) -> int | None:
        text = environment.get(name, "").strip()
        return int(text) if text.isdecimal() and len(text) < 10 else None

    # Slurm gives a batch script a rank too, although it runs once.
    batch = environment.get("ENVIRONMENT") == "BATCH" and "SLURM_STEP_ID" not in environment
    for rank_variable, size_variables in _LAUNCHERS:
        rank = number(rank_variable)
        if rank is not None and not (batch and rank_variable == "SLURM_PROCID"):
            return Job(rank, next(filter(None, map(number, size_variables)), None))
    return None


def ranks_on_node(environment: Mapping[str, str]) -> int:
    """How many ranks share this machine's cores, or 1 if the launcher does not say."""
    matches = (re.match(r"[1-9][0-9]{0,5}", environment.get(name, "")) for name in _LOCAL_SIZES)
    return next((int(match[0]) for match in matches if match), 1)
