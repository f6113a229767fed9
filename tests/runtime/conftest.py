from tests.programs import rocprof

__all__ = ["rocprof"]
