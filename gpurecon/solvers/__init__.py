"""Solvers: from a sensing matrix (P, K), the basis as the sensors read it, and readings to coefficients."""

from .basis_pursuit import basis_pursuit
from .cosamp import cosamp
from .entries import SPARSE, Option, Solver, direct
from .l2 import l2
from .lasso import lasso
from .omp import omp
from .stlsq import stlsq

_ALPHA = Option(float, "The penalty of l2 or lasso.")
_SPARSITY = Option(
    int,
    "How many modes cosamp, omp and stlsq keep.",
    default=lambda sizes: max(1, min(sizes.k99, sizes.n_sensors // 3, sizes.n_modes)),
    least=1,
    counts_modes=True,
)

SOLVERS = {
    "l2": Solver(l2, {"alpha": _ALPHA}, needs=("noise", "epsilon"), is_linear=True),
    "cosamp": Solver(direct(cosamp), {"sparsity": _SPARSITY}, SPARSE),
    "omp": Solver(direct(omp), {"sparsity": _SPARSITY}, SPARSE),
    "lasso": Solver(direct(lasso), {"alpha": _ALPHA}, SPARSE),
    "basis_pursuit": Solver(direct(basis_pursuit), mode_rule=SPARSE, needs=("noise",)),
    "stlsq": Solver(direct(stlsq), {"sparsity": _SPARSITY}, SPARSE),
}
