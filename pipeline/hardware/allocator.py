"""glibc allocator tuning for the duration of a command."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_MMAP_MAX = -1, -3, -4
# Any mallopt call disables glibc's adaptive thresholds, so these are the values that it would converge to.
RESTORED_OPTIONS = {M_MMAP_MAX: 65_536, M_MMAP_THRESHOLD: 32 << 20, M_TRIM_THRESHOLD: 64 << 20}


@contextmanager
def retain_freed_memory() -> Iterator[None]:
    """By default glibc unmaps large blocks at every step, and the kernel must zero them again."""
    is_glibc = platform.system() == "Linux" and platform.libc_ver()[0] == "glibc"
    if not is_glibc or {"MALLOC_MMAP_MAX_", "MALLOC_TRIM_THRESHOLD_", "MALLOC_MMAP_THRESHOLD_"} & set(os.environ):
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(M_MMAP_MAX, 0)
    libc.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
    try:
        yield
    finally:
        for option, value in RESTORED_OPTIONS.items():
            libc.mallopt(option, value)
        libc.malloc_trim(0)
