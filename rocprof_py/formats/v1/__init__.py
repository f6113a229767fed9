"""The files of rocprof v1."""
