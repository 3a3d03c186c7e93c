"""Setting glibc's allocator up for large buffers that come and go with every window."""

import ctypes
import platform

import torch

_M_MXFAST = 1


def tune_allocator() -> None:
    if platform.libc_ver()[0] != "glibc":
        return
    # Aligning a tensor leaves slivers beside it. In the fast bins they never merge, so that its room is not
    # used again: each thread's heap grew by 200 MB.
    ctypes.CDLL(None).mallopt(_M_MXFAST, 0)
    # Freeing one large block raises the thresholds, so that buffers are kept instead of faulted in again.
    torch.empty(30 << 20, dtype=torch.uint8)
