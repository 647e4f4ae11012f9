"""Settings for the command's own process, which a library could not impose on its user's."""

import ctypes
import gc
import platform
from functools import partial

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3
_SAMPLING_MS = 10


def collect_seldom() -> None:
    """What has been imported stays, and a report's many small objects make no cycles."""
    gc.freeze()
    gc.set_threshold(50_000)
    gc.enable()


def reuse_memory() -> None:
    """glibc gives each block's arrays back to the system, which must then zero them anew."""
    if platform.libc_ver()[0] == "glibc":
        for option, size in (_MMAP_THRESHOLD, 32), (_TRIM_THRESHOLD, 64), (_TOP_PAD, 16):
            ctypes.CDLL(None).mallopt(option, size << 20)


def end_stages_promptly() -> None:
    """Each bundle ends by waiting for the next tick of Beam's sampler, up to 200 ms away."""
    from apache_beam.runners.worker import statesampler

    statesampler.StateSampler = partial(statesampler.StateSampler, sampling_period_ms=_SAMPLING_MS)
