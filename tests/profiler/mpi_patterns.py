"""Each way of communicating, between a rank that is far ahead on the simulated clock and one that is not."""

import time

import numpy as np
from mpi4py import MPI

from rocprof_py.runtime import api
from rocprof_py.runtime.host import calls

world = MPI.COMM_WORLD
first, second = np.zeros(4), np.zeros(4)


def now():
    with calls.call() as caller:
        return caller.now


def run_ahead():
    """Move this rank's clock on by a second, and return it."""
    with calls.call() as caller:
        caller.now += 10**9
        return caller.now


def poll(request):
    while not request.Test():
        pass


def persistent(communicator):
    request = communicator.Recv_init(first, 0)
    request.Start()
    request.Wait()
    request.Wait()  # it is inactive now
    request.Free()


RECEIVES = [
    lambda communicator: communicator.Recv(first),
    lambda communicator: poll(communicator.Irecv(first, 0)),
    lambda communicator: MPI.Request.Waitany([MPI.REQUEST_NULL, communicator.Irecv(first)]),
    lambda communicator: MPI.Request.Waitsome([MPI.REQUEST_NULL, communicator.Irecv(first)]),
    persistent,
]
COLLECTIVES = [
    lambda communicator: communicator.Barrier(),
    lambda communicator: communicator.Iallreduce(MPI.IN_PLACE, second).Wait(),
    lambda communicator: communicator.allgather("object"),
    lambda communicator: communicator.Gather(first[:2], second if communicator.rank == 1 else None, root=1),
]

for communicator in (world, world.Split(0, -world.rank)):
    sends = communicator.rank == 0
    for receive in RECEIVES:
        if sends:
            communicator.Send(np.full(4, float(run_ahead())), 1, tag=3)
        else:
            receive(communicator)
            assert now() > first[0] > 0
    for collective in COLLECTIVES:
        entered = run_ahead() if sends else 0
        collective(communicator)
        left = now()
        assert left > communicator.bcast(entered)

# Waiting for the later of two messages first.
if world.rank == 0:
    for _ in range(2):
        world.Send(np.full(4, float(run_ahead())), 1)
    world.send({"sent": run_ahead()}, 1)
else:
    requests = [world.Irecv(first, 0, 0), world.Irecv(second, 0, 0)]
    requests[1].Wait()
    assert now() > second[0]
    requests[0].Wait()
    assert world.recv()["sent"] < now()

# Waiting for the other rank's simulator takes no time.
world.Barrier()
start = time.perf_counter()
if world.rank == 0:
    with api.paused():
        time.sleep(0.5)
world.Barrier()
assert time.perf_counter() - start < 0.25
