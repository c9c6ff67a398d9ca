"""NVRTC from NVIDIA's pip packages, which the loader does not know about."""

import functools
import importlib.util
import os
from pathlib import Path

from . import _core

# Where nvidia-cuda-nvrtc and nvidia-cuda-nvrtc-cu12 put it, in the package `nvidia`.
_PLACES = ("cu13/lib/libnvrtc.so.13", "cuda_nvrtc/lib/libnvrtc.so.12")


def find() -> Path | None:
    """The package's folder. The library chooses the version that suits the driver and GPU."""
    spec = importlib.util.find_spec("nvidia")
    roots = (spec.submodule_search_locations if spec else None) or ()
    holders = (root for place in _PLACES for root in roots if Path(root, place).exists())
    return next(map(Path, holders), None)


@functools.cache
def announce() -> None:
    """Tells the library where it is. Nothing is loaded."""
    if folder := find():
        _core.set_nvrtc_folder(os.fsencode(folder))
