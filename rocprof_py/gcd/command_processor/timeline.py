"""When work begins and ends, on devices that it shares.

Each task comes with its duration alone, and with the share of each resource that it then uses. Where tasks
overlap and ask more of a resource than there is, it is divided fairly, and each task slows down to the pace
that its scarcest resource allows. So no sum exceeds a peak.

What has been timed is final. A task that turns up late, from a host thread whose clock lags, gets what the
others have left over.
"""

from __future__ import annotations

import bisect
import collections
import heapq
import math
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

Resource = tuple[int, str]
"""A GCD, and something of it that is shared."""

_FULL = 1 - 1e-9
_REMEMBERED_STRETCHES = 2048
_end_of = operator.itemgetter(0)


@dataclass(slots=True)
class Work:
    """What a task costs when it is alone."""

    duration_ns: int = 0
    gcds: tuple[int, ...] = ()
    """Those whose resources it uses."""
    shares: tuple[tuple[Resource, float], ...] = ()
    """The part of each resource's capacity that it uses, above 0 and up to 1."""
    held: tuple[Resource, float] | None = None
    """What it keeps a part of from begin to end. It cannot begin while others hold all of that."""
    step_ns: int = 1
    """Its timestamps are multiples of this."""


class Task:
    __slots__ = (
        *("begin_ns", "blockers", "end_ns", "followers", "left_ns"),
        *("on_timed", "order", "ready_ns", "timed", "work"),
    )

    def __init__(self, work: Work, ready_ns: int, on_timed: Callable[[Task], None] | None = None) -> None:
        self.work, self.ready_ns, self.on_timed = work, ready_ns, on_timed
        self.begin_ns = -1
        self.end_ns = ready_ns
        """Until it is `timed`, a time before which it cannot end."""
        self.timed = False
        self.left_ns: float = work.duration_ns
        self.order = self.blockers = 0
        self.followers: list[Task] = []


class _Stretch(NamedTuple):
    """A time for which some work ran at one pace."""

    end_ns: int
    begin_ns: int
    order: int
    work: Work
    pace: float


class Timeline:
    def __init__(self) -> None:
        self._due: list[tuple[int, int, Task]] = []
        """A heap of the tasks that wait for no other, each under the time up to which it has been run."""
        self.untimed: set[Task] = set()
        self._count = 0
        self._past: dict[int, list[tuple[int, int, int, Work, float]]] = collections.defaultdict(list)
        """By GCD, and in the order of their ends: the fields of `_Stretch`."""
        self._past_begins_ns: dict[int, int] = collections.defaultdict(int)
        """Nothing can be placed before that, since what ran then is forgotten."""
        self._forgotten_ns = 0
        """The latest of those."""

    def add(self, task: Task, after: Iterable[Task | None]) -> None:
        """Enter a task that begins once some earlier ones have ended."""
        ready = task.ready_ns
        for other in after:
            if other is not None:
                if other.end_ns > ready:
                    ready = other.end_ns
                if not other.timed:
                    other.followers.append(task)
                    task.blockers += 1
        task.ready_ns = ready = ready + -ready % task.work.step_ns
        task.end_ns = ready + task.work.duration_ns
        task.order = self._count = self._count + 1
        self.untimed.add(task)
        if not task.blockers:
            self._release(task)

    def run(self, until_ns: float, goal: Task | None = None) -> None:
        """Time what ends by `until_ns`, but stop once the goal is timed.

        Time moves from one event to the next and never to `until_ns` itself, so the results do not depend on
        when or how often this is called.
        """
        due, pasts = self._due, self._past
        while due and not (goal and goal.timed):
            now, order, task = due[0]
            work = task.work
            end = now + work.duration_ns
            # Most tasks meet no other, and this is then all that there is to do for a launch.
            alone = task.begin_ns < 0 and not end % work.step_ns
            if alone and end > now:
                alone = len(due) == 1 or min(due[1:3])[0] >= end
                for gcd in work.gcds:
                    if (past := pasts[gcd]) and past[-1][0] > now:
                        alone = False
            if alone:
                if end > until_ns:
                    return
                heapq.heappop(due)
                task.begin_ns = now
                if end > now:
                    self._book((end, now, order, work, 1.0))
                self._end(task, end)
            elif now > until_ns or not self._share(now, until_ns):
                return

    def abandon(self) -> None:
        """Give up the tasks that are not timed, and let nothing wait for them."""
        for task in self.untimed:
            task.timed, task.on_timed = True, None
        self.untimed.clear()
        self._due.clear()

    def _release(self, task: Task) -> None:
        ready = task.ready_ns
        if ready < self._forgotten_ns:
            ready = max((ready, *(self._past_begins_ns[gcd] for gcd in task.work.gcds)))
        heapq.heappush(self._due, (ready + -ready % task.work.step_ns, task.order, task))

    def _share(self, now: int, until_ns: float) -> bool:
        """Run the tasks that are due now until something changes. False if that is after `until_ns`."""
        due, present = self._due, []
        while due and due[0][0] == now:
            present.append(heapq.heappop(due)[2])
        stretches = self._stretches_after(now, {gcd for task in present for gcd in task.work.gcds})
        beside = [stretch for stretch in stretches if stretch.begin_ns <= now]
        paces = _paces(_admitted(present, beside), beside)
        ends = {task: _end_at(task, now, pace) for task, pace in paces.items() if pace}
        changes = (stretch.begin_ns if stretch.begin_ns > now else stretch.end_ns for stretch in stretches)
        then = min((*ends.values(), *changes, *(entry[0] for entry in due[:1])))
        if then > until_ns:
            then, ends = now, {}
        for task in present:
            if task in ends and (then > now or ends[task] == now):
                task.begin_ns = now if task.begin_ns < 0 else task.begin_ns
                task.left_ns -= (then - now) * paces[task]
                if then > now:
                    self._book((then, now, task.order, task.work, paces[task]))
            if ends.get(task) != then:
                heapq.heappush(due, (then, task.order, task))
        for task, end in ends.items():
            if end == then:
                self._end(task, then)
        return bool(ends) or then > now

    def _stretches_after(self, now: int, gcds: set[int]) -> list[_Stretch]:
        pasts = (self._past[gcd] for gcd in sorted(gcds))
        found = {
            stretch[:3]: stretch
            for past in pasts
            for stretch in past[bisect.bisect_right(past, now, key=_end_of) :]
        }
        return list(map(_Stretch._make, found.values()))

    def _book(self, stretch: tuple[int, int, int, Work, float]) -> None:
        for gcd in stretch[3].gcds:
            past = self._past[gcd]
            if past and past[-1][0] > stretch[0]:
                bisect.insort(past, stretch, key=_end_of)
            else:
                past.append(stretch)
            if len(past) > 2 * _REMEMBERED_STRETCHES:
                self._past_begins_ns[gcd] = past[_REMEMBERED_STRETCHES - 1][0]
                self._forgotten_ns = max(self._past_begins_ns.values())
                del past[:_REMEMBERED_STRETCHES]

    def _end(self, task: Task, end: int) -> None:
        task.end_ns, task.timed = end, True
        self.untimed.remove(task)
        for follower in task.followers:
            if end > follower.ready_ns:
                follower.ready_ns, follower.end_ns = end, end + follower.work.duration_ns
            follower.blockers -= 1
            if not follower.blockers:
                self._release(follower)
        task.followers.clear()
        report, task.on_timed = task.on_timed, None
        if report:
            report(task)


def _admitted(present: list[Task], beside: list[_Stretch]) -> list[Task]:
    """Those that have begun, and then as many of the others as find room, the longest waiting first."""
    held: dict[Resource, float] = collections.defaultdict(float)
    for resource, share in filter(None, (stretch.work.held for stretch in beside)):
        held[resource] += share
    admitted = []
    for task in sorted(present, key=lambda task: (task.begin_ns < 0, task.ready_ns, task.order)):
        if task.work.held:
            resource, share = task.work.held
            if task.begin_ns < 0 and held[resource] >= _FULL:
                continue
            held[resource] += share
        admitted.append(task)
    return admitted


def _paces(tasks: list[Task], beside: list[_Stretch]) -> dict[Task, float]:
    """Each task's speed against its speed alone. A modest user of a resource gets all that it asks for."""
    free: dict[Resource, float] = collections.defaultdict(lambda: 1.0)
    for stretch in beside:
        for resource, share in stretch.work.shares:
            free[resource] -= share * stretch.pace
    asked: dict[Resource, float] = collections.defaultdict(float)
    for task in tasks:
        for resource, share in task.work.shares:
            asked[resource] += share
    paces = dict.fromkeys(tasks, 1.0)
    scarce = [resource for resource, share in asked.items() if share > free[resource]]
    for resource in sorted(scarce, key=lambda resource: free[resource] - asked[resource]):
        users = [
            (share * paces[task], share, task)
            for task in tasks
            for used, share in task.work.shares
            if used == resource
        ]
        left = free[resource] if free[resource] > 1 - _FULL else 0.0
        for served, (wanted, share, task) in enumerate(sorted(users, key=operator.itemgetter(0))):
            given = min(wanted, left / (len(users) - served))
            paces[task] = given / share
            left -= given
    return paces


def _end_at(task: Task, now: int, pace: float) -> int:
    end = now + max(math.ceil(task.left_ns / pace - 1e-6), 0)
    return end + -end % task.work.step_ns
