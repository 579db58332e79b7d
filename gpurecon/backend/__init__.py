"""Namespaces, copies between host and device, and the block runner."""

from .namespace import HOST, Array, Backend, HostArray, backend_of, namespace, resolve, to_host
from .shortcuts import largest, matmul_into, take

__all__ = [
    "HOST",
    "Array",
    "Backend",
    "HostArray",
    "backend_of",
    "largest",
    "matmul_into",
    "namespace",
    "resolve",
    "take",
    "to_host",
]
