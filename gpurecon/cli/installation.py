"""What `gpurecon info` tells of this installation. It needs only the core dependencies."""

import platform
from contextlib import suppress
from importlib import metadata
from typing import Any

from ..backend import cuda, free_bytes, in_words, resolve, thread_count

_PACKAGES = ("gpurecon", "numpy", "scipy", "array-api-compat", "xarray", "netCDF4", "dask", "torch", "jax")


def facts() -> dict[str, Any]:
    """Versions, the device that "auto" computes on, its free memory, and why no GPU is used if none is."""
    versions = {"python": platform.python_version()}
    for name in (*_PACKAGES, "cupy", "cupy-cuda12x", "cupy-cuda13x"):
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    backend = resolve("auto")
    return {
        "versions": versions,
        "device": backend.label,
        "free_bytes": cuda.free_bytes(backend.device) if backend.is_gpu else free_bytes(),
        "threads": thread_count(),
        "gpu_fault": None if backend.is_gpu else cuda.fault(),
    }


def lines(known: dict[str, Any]) -> list[str]:
    return [
        ", ".join(f"{name} {version}" for name, version in known["versions"].items()),
        f"Computes on {known['device']}, with {in_words(known['free_bytes'])} free; CPU threads: {known['threads']}",
        *([f"No GPU is used: {known['gpu_fault']}"] if known["gpu_fault"] else []),
    ]
