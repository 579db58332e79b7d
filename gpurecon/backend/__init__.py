"""Namespaces, copies between host and device, and the block runner."""

from .cluster import is_dask
from .expansion import Expansion, spread_out
from .matrix import Axis, Matrix
from .memory import check_disk, free_bytes, in_words, parse_bytes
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
from .runner import Runner, transposed_copy
from .shortcuts import column, largest, largest_magnitude, matmul_few, matmul_into, matmul_like, sum_of_products, take
from .table import Table, unmasked
from .threads import one_blas_thread, small_algebra

__all__ = [
    "HOST",
    "Array",
    "Axis",
    "Backend",
    "Expansion",
    "HostArray",
    "Matrix",
    "Reporter",
    "Runner",
    "Table",
    "backend_of",
    "check_disk",
    "column",
    "free_bytes",
    "host_dtype",
    "in_words",
    "is_dask",
    "is_device_array",
    "largest",
    "largest_magnitude",
    "matmul_few",
    "matmul_into",
    "matmul_like",
    "namespace",
    "one_blas_thread",
    "parse_bytes",
    "report",
    "reporting",
    "resolve",
    "small_algebra",
    "spread_out",
    "sum_of_products",
    "take",
    "to_host",
    "transposed_copy",
    "unmasked",
]
