"""How much of the host's memory this process may still take."""

from collections.abc import Iterator
from pathlib import Path

import psutil

MEMBERSHIP = Path("/proc/self/cgroup")
CGROUPS = Path("/sys/fs/cgroup")
# For versions 2 and 1: the folder, the files of the cap and the use, and the prefix of the cache's lines.
LAYOUTS = {
    "": ("", "memory.max", "memory.current", ""),
    "memory": ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def free_host_bytes() -> int:
    """The least that is left on the machine, in a container or a batch job, and under `ulimit -v` or `-d`."""
    return max(0, min(psutil.virtual_memory().available, *_under_ulimits(), *_under_cgroups(), 2**63))


def _under_ulimits() -> Iterator[int]:
    process = psutil.Process()
    if hasattr(process, "rlimit"):  # only where the system enforces them
        used = process.memory_info()
        for kind, size in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (cap := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                yield cap - size


def _under_cgroups() -> Iterator[int]:
    """The bytes left in our cgroup and in each above it. A container sees its own as the root."""
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else ():
        _, controller, path = line.split(":", 2)
        if controller not in LAYOUTS:
            continue
        root, cap, use, prefix = LAYOUTS[controller]
        for group in (ours := Path(path.lstrip("/")), *ours.parents):
            folder = CGROUPS / root / group
            try:
                left = int((folder / cap).read_text()) - int((folder / use).read_text())
                counts = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
            except (OSError, ValueError):  # the group is out of sight, or its cap is "max"
                continue
            # Cached files are given back on demand.
            yield left + sum(int(counts.get(f"{prefix}{kind}_file", 0)) for kind in ("active", "inactive"))
