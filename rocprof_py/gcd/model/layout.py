"""The data that Python and the native model share. Times are in ticks."""

from __future__ import annotations

from ctypes import Structure, c_double, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p

from rocprof_py.targets import devices

TICKS_PER_CYCLE = 64
LINE_BYTES = 128
"""The unit of addresses in records, in the fabric and in the Infinity Cache. Some caches keep its halves."""
L2_WAYS = 16
MOST_GCDS = 64
MOST_DIES, MOST_SHADER_ENGINES = devices.MOST_DIES, devices.MOST_SHADER_ENGINES
ATOMIC_UNITS = 2
"""For each channel of a memory that does atomics."""
INFINITY_BLOCK_LINES = 512
INFINITY_BLOCKS = 1 << 22
"""Addresses wrap round after so many blocks, as they do in the L2's tags."""


def _counts(names: str) -> tuple[tuple[str, type[c_int64]], ...]:
    return tuple((name, c_int64) for name in names.split())


class CuCounts(Structure):
    """What one compute unit's address unit and vector L1 did."""

    _fields_ = _counts("""
        flat_loads flat_stores flat_atomics buffer_loads buffer_stores buffer_atomics
        coalesced_loads coalesced_stores returning_atomics lookups invalidations translation_misses
        l2_reads l2_writes l2_atomics l2_returning_atomics
        uncached_reads uncached_writes uncached_atomics
        busy_time load_stall_time store_stall_time load_conflict_time store_conflict_time atomic_conflict_time
        work_time return_time read_latency_time write_latency_time latency_time resident_time
        buffer_time coalesced_buffer_load_time coalesced_buffer_store_time
        non_coherent_reads non_coherent_writes non_coherent_atomics
    """)


class ChannelCounts(Structure):
    """What one channel of the L2 and its port to the fabric did."""

    _fields_ = _counts("""
        reads writes atomics hits misses streaming uncached non_coherent scalar_reads
        writebacks closing_writebacks evictions dirty_halves
        fabric_reads fabric_line_reads fabric_uncached_reads fabric_remote_reads
        fabric_writes fabric_whole_writes fabric_uncached_sectors fabric_remote_writes fabric_atomics
        busy_time write_stall_time fabric_read_time fabric_write_time fabric_atomic_time
        host_read_stall_time peer_read_stall_time host_write_stall_time peer_write_stall_time
    """)


class Totals(Structure):
    """What the waves of the whole device did. `instruction_cache` adds the last three after the run."""

    _fields_ = _counts("""
        time wave_time wait_time lds_issue_time vector_level_time scalar_level_time lds_level_time
        simd_busy_time engine_busy_time launch_stall_time
        scalar_hits scalar_misses scalar_duplicates scalar_caches_used scalar_stall_time contest_time
        lds_cycles lds_bank_conflicts lds_address_conflicts
        lds_accesses valu_quads matrix_quads spread
        fetch_misses fetch_duplicates fetch_stall_time
    """)


class LinkBusy(Structure):
    _fields_ = _counts("inward outward")


class Busy(Structure):
    """For how long each resource that dispatches share was at work, added over its instances."""

    _fields_ = (
        *_counts("slots valu matrix scalar lds address dispatcher l2 l2_atomics fabric memory_atomics hbm"),
        ("host", LinkBusy),
        ("peers", LinkBusy * MOST_GCDS),
    )


class KeptSet(Structure):
    """A set of the L2 between dispatches. The youngest lines come first, and a tag of zero is no line."""

    _fields_ = (
        ("tags", c_uint32 * L2_WAYS),
        ("halves", c_uint8 * L2_WAYS),
        ("last_ways", c_uint16),  # A bit for the way at which each dispatch's lines end.
    )


class KeptBlock(Structure):
    """A block of which the Infinity Cache holds so many lines, until it has missed `slack` others."""

    _fields_ = (("number", c_uint32), ("lines", c_uint32), ("slack", c_uint32))


class UsedBlock(Structure):
    """A block of which a dispatch has used so many lines, and found `inherited` when it first came to it."""

    _fields_ = tuple((name, c_uint32) for name in ("number", "lines", "misses_before", "inherited"))


class StepProfile(Structure):
    """What is charged to one step when hot spots are wanted."""

    _fields_ = _counts("""
        alu_time issue_time wait_time l1_lookups l2_requests l2_hits l2_misses
        fabric_read_bytes fabric_write_bytes lds_cycles lds_conflict_cycles
    """)


_PARAMETERS = """
    group_launch_cycles wave_launch_cycles wave_start_cycles barrier_cycles valu_slowdown matrix_slowdown
    slice_instructions scalar_hit_cycles scalar_cache_bytes lds_cycles lds_queue_cycles
    coalesced_cycles address_unit_cycles queued_lines outstanding_lines l1_hit_cycles
    tlb_entries tlb_miss_cycles
    l2_hit_cycles l2_request_cycles l2_atomic_cycles l2_clean_ways l2_distance_cycles argument_cycles
    store_ack_cycles write_queue_cycles hbm_cycles hbm_bank_cycles hbm_efficiency_share
    hbm_write_batch_cycles hbm_turnaround_cycles
    fabric_read_cycles fabric_write_cycles infinity_cache_cycles memory_atomic_cycles
    host_gb_per_s host_cycles peer_link_gb_per_s peer_cycles
"""
PARAMETERS = _PARAMETERS.split()
"""The values of a device file's `[model]` that the native model reads."""


class Setup(Structure):
    """Everything that the model is told about the device and the dispatch, and what it reports."""

    _fields_ = (
        *((name, c_double) for name in PARAMETERS),
        ("memory_gb_per_s", c_double),
        ("compute_units", c_uint32),
        ("dies", c_uint32),
        ("shader_engines", c_uint32),
        ("l1_bytes", c_uint32),
        ("l1_line_bytes", c_uint32),
        ("l2_line_bytes", c_uint32),
        ("l2_is_even", c_uint32),
        ("memory_keeps_coherence", c_uint32),
        ("infinity_cache_lines", c_uint32),
        ("cus_per_scalar_cache", c_uint32),
        ("lead_groups", c_uint32),
        ("l2_channels", c_uint32),  # Of one die.
        ("l2_sets_per_channel", c_uint32),
        ("groups_per_cu", c_uint32),
        ("threads", c_uint32),  # Of the host. The engine may have fewer.
        ("node_gcds", c_uint32),
        ("peer_links", c_uint8 * MOST_GCDS),  # For each GCD of the node, the links that lead to it.
        ("pause_after_groups", c_uint64),  # Come back once it has retired so many workgroups, unless zero.
        ("cus", c_void_p),  # CuCounts by compute unit.
        ("channels", c_void_p),
        ("profile", c_void_p),  # StepProfile by step, or null.
        ("inherited", c_void_p),  # KeptSet by set, or null for a cold L2.
        ("questions", c_void_p),  # The logs of a warm L2.
        ("question_count", c_uint64),
        ("kept", c_void_p),
        ("kept_count", c_uint64),
        ("kept_blocks", c_void_p),  # KeptBlock, in the order of their numbers.
        ("kept_block_count", c_uint64),
        ("used_blocks", c_void_p),  # The log of the Infinity Cache.
        ("used_block_count", c_uint64),
        ("groups_retired", c_uint64),
        ("now", c_int64),
        ("busy_until", c_int64),  # Since then the waves have only polled, as of the latest pause for that.
        ("polled_until", c_int64),  # That pause.
        ("totals", Totals),
        ("busy", Busy),
    )
