"""CPU seconds that running processes have used, on Linux."""

import contextlib
import os
from pathlib import Path


def cpu_s(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def descendants_cpu_s(ancestor: int) -> float:
    total_s = 0.0
    for status in Path("/proc").glob("[0-9]*/status"):
        with contextlib.suppress(OSError):
            if f"\nPPid:\t{ancestor}\n" in status.read_text():
                child = int(status.parent.name)
                total_s += cpu_s(child) + descendants_cpu_s(child)
    return total_s
