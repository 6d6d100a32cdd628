"""Keep freed memory from one step to the next. glibc would hand it back, and every page would fault again."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

# mallopt's parameters, from malloc.h.
TRIM_THRESHOLD, TOP_PAD, MMAP_THRESHOLD = -1, -2, -3
MEGABYTE = 2**20
# glibc stops adapting its thresholds once one is set, so they are left where it would have taken them.
USUAL = {MMAP_THRESHOLD: 32 * MEGABYTE, TRIM_THRESHOLD: 64 * MEGABYTE, TOP_PAD: MEGABYTE // 8}
# A pad of a whole heap keeps the heaps of threads too, and Ray trains in a thread.
KEEPING = USUAL | {TRIM_THRESHOLD: 2**31 - 1, TOP_PAD: 64 * MEGABYTE}


@contextmanager
def keeping_freed_memory() -> Iterator[None]:
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    for setting in KEEPING.items():
        libc.mallopt(*setting)
    try:
        yield
    finally:
        for setting in USUAL.items():
            libc.mallopt(*setting)
        libc.malloc_trim(0)
