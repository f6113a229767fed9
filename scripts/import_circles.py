"""Fails if files of the package import each other in a circle, even in a function or for type checking."""

import graphlib
import sys

import grimp


def find_circle(package):
    """The modules of one circle, each importing the next, or None."""
    graph = grimp.build_graph(package, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) - {module} for module in graph.modules}
    try:
        graphlib.TopologicalSorter(imports).prepare()
    except graphlib.CycleError as error:
        return error.args[1][::-1]
    return None


if __name__ == "__main__" and (circle := find_circle("rocprof_py")):
    sys.exit("These import each other in a circle:\n  " + "\n  ".join(circle))
