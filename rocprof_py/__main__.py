"""`python -m rocprof_py` is `rocprof-py`."""

import sys

from rocprof_py.cli import main

sys.exit(main())
