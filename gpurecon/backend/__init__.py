"""Namespaces, copies between host and device, and the block runner."""

from .expansion import expand
from .matrix import Axis, Matrix
from .namespace import (
    HOST,
    Array,
    Backend,
    HostArray,
    backend_of,
    host_dtype,
    is_device_array,
    namespace,
    resolve,
    to_host,
)
from .progress import Reporter, report, reporting
from .runner import Runner
from .shortcuts import column, largest, matmul_into, matmul_like, take
from .table import Table
from .threads import one_blas_thread

__all__ = [
    "HOST",
    "Array",
    "Axis",
    "Backend",
    "HostArray",
    "Matrix",
    "Reporter",
    "Runner",
    "Table",
    "backend_of",
    "column",
    "expand",
    "host_dtype",
    "is_device_array",
    "largest",
    "matmul_into",
    "matmul_like",
    "namespace",
    "one_blas_thread",
    "report",
    "reporting",
    "resolve",
    "take",
    "to_host",
]
