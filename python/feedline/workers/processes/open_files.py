"""Gives a worker its own position in each file that the trainer has open for reading.

A fork and its parent have one position in common, so one's `seek` would move the other's `read`.
"""

import contextlib
import fcntl
import os
import stat
from typing import NamedTuple


class OpenFile(NamedTuple):
    descriptor: int
    flags: int
    position: int
    status: os.stat_result


def list_open_files() -> list[OpenFile]:
    """Lists the regular files that are open for reading, except logs that all should append to."""
    logs = []
    for descriptor in (1, 2):
        with contextlib.suppress(OSError):
            logs.append(os.fstat(descriptor))
    files = []
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        with contextlib.suppress(OSError):  # It has been closed since.
            status, flags = os.fstat(descriptor), fcntl.fcntl(descriptor, fcntl.F_GETFL)
            is_log = flags & os.O_WRONLY or any(os.path.samestat(status, log) for log in logs)
            if stat.S_ISREG(status.st_mode) and not is_log:
                position = os.lseek(descriptor, 0, os.SEEK_CUR)
                flags &= os.O_RDWR | os.O_APPEND | os.O_DIRECT
                files.append(OpenFile(descriptor, flags, position, status))
    return files


def reopen(files: list[OpenFile]) -> None:
    """Opens each file anew under its old descriptor. This works for deleted files too."""
    for descriptor, flags, position, status in files:
        # Another thread may have closed it before the fork, or a more privileged process opened it.
        with contextlib.suppress(OSError):
            if not os.path.samestat(os.fstat(descriptor), status):
                continue
            fresh = os.open(f"/proc/self/fd/{descriptor}", flags)
            os.lseek(fresh, position, os.SEEK_SET)
            os.dup2(fresh, descriptor, os.get_inheritable(descriptor))
            os.close(fresh)
