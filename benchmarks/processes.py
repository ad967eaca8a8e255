"""The time and memory of a whole `keepsight` command. Needs Linux."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

# The peak that a parent is told includes its own memory, so the command reports on itself.
_REPORTING = """
import sys
from keepsight.cli import main
status = main()
print(open("/proc/self/status").read(), file=sys.stderr)
sys.exit(status)
"""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float  # at the peak


def measure(
    *arguments: object, meanwhile: Callable[[subprocess.Popen], object] | None = None
) -> Cost:
    """`meanwhile` gets the running process, and may read its output."""
    command = [sys.executable, "-c", _REPORTING, *map(str, arguments)]
    began, before = time.perf_counter(), sum(os.times()[2:4])
    output = subprocess.PIPE if meanwhile else subprocess.DEVNULL
    with subprocess.Popen(command, stdout=output, stderr=subprocess.PIPE, text=True) as process:
        if meanwhile:
            meanwhile(process)
        _, errors = process.communicate()
    if process.returncode:
        sys.exit(f"{arguments} failed: {errors}")
    peak = int(re.search(r"VmHWM:\s*(\d+)", errors)[1]) * 1024e-6
    return Cost(time.perf_counter() - began, sum(os.times()[2:4]) - before, peak)
