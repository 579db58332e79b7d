"""Namespaces, copies between host and device, and the block runner."""

from .cluster import is_dask
from .dlpack import adopted, written_through
from .expansion import Expansion, Formula, Linear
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
    moved,
    namespace,
    plain_number,
    resolve,
    to_host,
    unmasked,
)
from .progress import Reporter, report, reporting
from .runner import Runner, transposed_copy
from .shortcuts import (
    along_memory,
    column,
    compress,
    concat_like,
    expand_masked,
    extremes,
    largest,
    limit,
    matmul_few,
    matmul_into,
    matmul_like,
    sum_of_products,
    take,
)
from .table import Table
from .threads import map_on_threads, one_blas_thread, small_algebra, thread_count

__all__ = [
    "HOST",
    "Array",
    "Axis",
    "Backend",
    "Expansion",
    "Formula",
    "HostArray",
    "Linear",
    "Matrix",
    "Reporter",
    "Runner",
    "Table",
    "adopted",
    "along_memory",
    "backend_of",
    "check_disk",
    "column",
    "compress",
    "concat_like",
    "expand_masked",
    "extremes",
    "free_bytes",
    "host_dtype",
    "in_words",
    "is_dask",
    "is_device_array",
    "largest",
    "limit",
    "map_on_threads",
    "matmul_few",
    "matmul_into",
    "matmul_like",
    "moved",
    "namespace",
    "one_blas_thread",
    "parse_bytes",
    "plain_number",
    "report",
    "reporting",
    "resolve",
    "small_algebra",
    "sum_of_products",
    "take",
    "thread_count",
    "to_host",
    "transposed_copy",
    "unmasked",
    "written_through",
]
