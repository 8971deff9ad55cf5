"""How much memory this process and its children may use."""

import os
from contextlib import suppress
from pathlib import Path

# For each version of cgroups: its controller's name in /proc/self/cgroup, and the file that holds the limit.
LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}


def memory_limit_mb(root: Path = Path("/")) -> int:
    """The machine's, or less inside a container or a service with a limit. Any enclosing group may set one."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controller, name = line.split(":", 2)
            group = Path(name.lstrip("/"))
            for folder in (group, *group.parents) if controller in LIMIT_FILES else ():
                with suppress(OSError, ValueError):  # "max" is no limit
                    limits.append(
                        int(Path(root, "sys/fs/cgroup", controller, folder, LIMIT_FILES[controller]).read_text())
                    )
    return min(limits) // 1_000_000
