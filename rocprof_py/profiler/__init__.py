"""The profiler: it starts the program, once for each pass, and turns its spools into rocprof's files."""
