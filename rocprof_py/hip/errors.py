"""Our errors in the classes that programs for NumPy and Numba catch."""

from __future__ import annotations

from rocprof_py.errors import RocprofError


class BadType(RocprofError, TypeError):
    """An argument of the wrong type, or the wrong number of them."""


class BadValue(RocprofError, ValueError):
    """An argument of the right type that cannot be used."""


class BadKey(RocprofError, KeyError):
    """A name that is not among those that can be given."""


class BadState(RocprofError, RuntimeError):
    """A call that is not possible with this object, or at this time."""
