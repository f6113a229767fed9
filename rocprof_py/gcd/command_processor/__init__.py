"""The command processor: it runs the packets of queues, and times their work on a shared device."""

from rocprof_py.gcd.command_processor.dispatch import Submitter
from rocprof_py.gcd.command_processor.processor import CommandProcessor
from rocprof_py.gcd.command_processor.queues import Copy, PacketQueue, Queue, Signal
from rocprof_py.gcd.command_processor.timeline import Task, Work

__all__ = [
    "CommandProcessor",
    "Copy",
    "PacketQueue",
    "Queue",
    "Signal",
    "Submitter",
    "Task",
    "Work",
]
