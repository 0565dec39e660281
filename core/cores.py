"""How many threads share work on pixels."""

import os
import sys

# A container or `taskset` may allow fewer cores than the machine has.
_CORES = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
THREADS = min(8, _CORES)
