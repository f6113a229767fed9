"""Sharing a device over time. Expected times are hand arithmetic, and the properties are those of physics."""

import itertools
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rocprof_py.gcd.command_processor.costs import copy_work, dispatch_work
from rocprof_py.gcd.command_processor.timeline import Task, Timeline, Work
from rocprof_py.targets import load_device

HBM, ALU, LINK, ENGINE = RESOURCES = (0, "hbm"), (0, "valu"), (1, "link"), (0, "engine")


def work(duration_ns, held=None, step_ns=1, **shares):
    resources = {"hbm": HBM, "alu": ALU, "link": LINK}
    used = tuple((resources[name], share) for name, share in shares.items() if share)
    return Work(duration_ns, (0, 1) if shares.get("link") else (0,), used, held, step_ns)


def spans(*jobs, timeline=None):
    timeline, tasks = timeline or Timeline(), [Task(item, ready_ns) for ready_ns, item in jobs]
    for task in tasks:
        timeline.add(task, ())
    timeline.run(math.inf)
    return [(task.begin_ns, task.end_ns) for task in tasks]


def test_work_that_fits_together_is_not_slowed():
    assert spans((0, work(100, hbm=0.5, alu=0.2)), (10, work(50, hbm=0.5, alu=0.8))) == [(0, 100), (10, 60)]


def test_a_scarce_resource_is_halved_while_both_want_it():
    # The first has done 40 by itself. Its other 60 take 120, and then the second has 40 left.
    assert spans((0, work(100, hbm=1)), (40, work(100, hbm=1))) == [(0, 160), (40, 200)]


def test_a_modest_user_keeps_its_speed_among_greedy_ones():
    assert spans((0, work(400, hbm=1)), (0, work(400, hbm=1)), (0, work(1000, hbm=0.2))) == [(0, 1000)] * 3


def test_what_one_cannot_use_goes_to_another():
    """Two at half speed for want of ALUs use 0.3 of the memory between them, which leaves 0.7."""
    both = (0, work(100, alu=1, hbm=0.3)), (0, work(100, alu=1, hbm=0.3))

    assert spans(*both, (0, work(200, hbm=0.7))) == [(0, 200)] * 3


def test_an_engine_serves_the_longest_waiting_first():
    copy = work(100, held=(ENGINE, 1.0))

    assert spans((0, copy), (50, copy), (20, copy)) == [(0, 100), (200, 300), (100, 200)]


def test_late_work_gets_what_was_left():
    timeline = Timeline()
    spans((0, work(100, hbm=0.75)), timeline=timeline)

    assert spans((20, work(50, hbm=1)), timeline=timeline) == [(20, 130)]


def test_timestamps_fall_on_their_step():
    assert spans((1, work(320, step_ns=160, hbm=1)), (200, work(10, hbm=1))) == [(160, 640), (200, 220)]


_shares = st.sampled_from([0, 0, 0.001, 0.3, 0.6, 1.0])
_works = st.builds(
    work,
    st.integers(0, 50).map(lambda steps: 160 * steps),
    st.sampled_from([None, None, (ENGINE, 0.5), (ENGINE, 1.0)]),
    st.sampled_from([1, 160]),
    hbm=_shares,
    alu=_shares,
    link=_shares,
)
# Each is a time at which it is ready, its work, its queue, and whether the host waits for it at once.
schedules = st.lists(
    st.tuples(st.integers(0, 20_000), _works, st.integers(0, 3), st.booleans()), min_size=1, max_size=14
)


def play(schedule, looks=()):
    timeline, tasks, last = Timeline(), [], {}
    for ready_ns, item, queue, waits in schedule:
        tasks.append(Task(item, ready_ns))
        timeline.add(tasks[-1], [last.get(queue)])
        last[queue] = tasks[-1]
        if waits:
            timeline.run(math.inf, tasks[-1])
    for time_ns in (*sorted(looks), math.inf):
        timeline.run(time_ns)
    return tasks


@given(schedules)
def test_no_schedule_beats_a_peak(schedule):
    tasks = play(schedule)

    for first, final in itertools.product(tasks, tasks):
        inside = [task for task in tasks if first.begin_ns <= task.begin_ns and task.end_ns <= final.end_ns]
        for resource in RESOURCES:
            used_ns = sum(task.work.duration_ns * dict(task.work.shares).get(resource, 0) for task in inside)
            assert used_ns <= max(final.end_ns - first.begin_ns, 0) + 1e-3


def crossing(way, source, target, size):
    """Alone, a kernel moves 38 GB/s on each link of an MI250X, and a copy engine 42, up to 49 in all."""
    device, links = load_device("mi250x"), LINKS[frozenset((source, target))]
    if way == "copy":
        return copy_work(device, source, source, target, size, min(49, 42 * links))
    gcd, demand = (target, f"from_peer:{source}") if way == "read" else (source, f"to_peer:{target}")
    return dispatch_work(device, gcd, math.ceil(size / 38 / links), {demand: 1.0}, 0.1)


LINKS = {frozenset((0, 1)): 4, frozenset((0, 6)): 2, frozenset((1, 6)): 1}
_crossings = st.tuples(
    st.sampled_from(["read", "write", "copy"]),
    st.permutations([0, 1, 6]).map(lambda gcds: tuple(gcds[:2])),
    st.integers(1, 20).map(lambda count: count << 18),
)


@given(st.lists(st.tuples(st.integers(0, 50_000), _crossings, st.integers(0, 5), st.booleans()), max_size=12))
def test_no_schedule_beats_a_links_peak(schedule):
    crossings = [job[1] for job in schedule]
    tasks = play([(ready, crossing(way, *ends, size), *rest) for ready, (way, ends, size), *rest in schedule])

    for first, final, direction in itertools.product(tasks, tasks, {ends for _, ends, _ in crossings}):
        moved = sum(
            size
            for task, (_, ends, size) in zip(tasks, crossings, strict=True)
            if ends == direction and first.begin_ns <= task.begin_ns and task.end_ns <= final.end_ns
        )
        assert moved <= max(final.end_ns - first.begin_ns, 0) * 42 * LINKS[frozenset(direction)]


@pytest.mark.parametrize(("ends", "end_ns"), [((1, 6), 320_000), ((6, 1), 160_000)])
def test_the_kernels_of_two_gcds_share_a_direction_of_a_link(ends, end_ns):
    size = 38 * 160_000

    both = spans((0, crossing("read", 1, 6, size)), (0, crossing("write", *ends, size)))

    assert both == [(0, end_ns)] * 2


def test_a_remote_read_takes_from_the_hbm_that_it_reads():
    """Four links take 152 of 1,499 GB/s for 160 us, which holds the owner's kernel up by 16.2 us."""
    own = dispatch_work(load_device("mi250x"), 1, 320_000, {"hbm": 1.0}, 1.0)

    assert spans((0, own), (0, crossing("read", 1, 0, 152 * 160_000))) == [(0, 336_320), (0, 160_000)]


@pytest.mark.parametrize(
    ("other", "demands", "end_ns"),
    [
        (1, ("from_host", "from_host"), 3200),
        (8, ("from_host", "from_host"), 1600),
        (1, ("to_peer:8", "to_peer:9"), 3200),
        (9, ("to_peer:8", "from_peer:1"), 3200),
        (1, ("to_peer:8", "to_peer:16"), 1600),
    ],
)
def test_partitions_share_their_packages_links(other, demands, end_ns):
    device = load_device("mi300x:cpx")
    jobs = [
        dispatch_work(device, gcd, 1600, {name: 1.0}, 0.1)
        for gcd, name in zip((0, other), demands, strict=True)
    ]

    assert spans(*((0, job) for job in jobs)) == [(0, end_ns)] * 2


@given(schedules)
def test_order_is_kept_and_sharing_is_never_slower_than_taking_turns(schedule):
    tasks, queue_ends = play(schedule), {}

    for task, (ready_ns, item, queue, _) in zip(tasks, schedule, strict=True):
        assert task.begin_ns >= max(ready_ns, queue_ends.get(queue, 0))
        assert task.end_ns >= task.begin_ns + item.duration_ns
        queue_ends[queue] = task.end_ns
    in_turn = max(job[0] for job in schedule) + sum(job[1].duration_ns + 2 * 160 for job in schedule)
    assert max(queue_ends.values()) <= in_turn


@given(schedules, st.lists(st.integers(0, 60_000), max_size=8))
def test_looking_at_the_timeline_does_not_change_it(schedule, looks):
    def times(tasks):
        return [(task.begin_ns, task.end_ns) for task in tasks]

    assert times(play(schedule, looks)) == times(play(schedule))
