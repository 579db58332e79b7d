"""The functions that are NumPy's, but for the rules of their family. To offer another, add its name to a list."""

import math

import numpy as np
import simulator

from ._array import new, operand, values_of, writable

_ELEMENTWISE = """
    abs absolute add arccos arccosh arcsin arcsinh arctan arctan2 arctanh bitwise_and bitwise_or bitwise_xor ceil conj
    conjugate cos divide equal exp expm1 floor floor_divide greater greater_equal hypot invert isfinite isinf isnan
    left_shift less less_equal log log1p logical_and logical_not logical_or maximum minimum multiply negative not_equal
    power remainder right_shift sign sin sqrt square subtract
"""
_REDUCTIONS = "all any argmax argmin count_nonzero max mean min prod sum"
_ON_ONE_ARRAY = "argpartition argsort cumsum ones_like full_like round sort zeros_like"
_CREATIONS = "arange eye full linspace ones zeros"
_VIEWS = "broadcast_to diagonal expand_dims flip imag moveaxis real squeeze swapaxes transpose"


def _elementwise(name):
    def kernel(*inputs, out=None):
        values = [operand(value) for value in inputs]
        with np.errstate(all="ignore"):
            result = getattr(np, name)(*values, out=None if out is None else writable(out))
        out = new(result) if out is None else out
        simulator.launch_elementwise(name, *values, out._values)
        return out

    return kernel


def _reduction(name):
    def kernel(a, axis=None, **options):
        values = values_of(a)
        with np.errstate(all="ignore"):
            result = new(getattr(np, name)(values, axis=axis, **options))
        if values.size > simulator.LARGE and _takes_one_block(values, axis, result.size):
            raise simulator.SlowOnAGpu(f"{name} of {values.shape} over axis {axis} would run on one thread block")
        simulator.launch(name)
        return result

    return kernel


def _takes_one_block(values, axis, n_results):
    """CUB spreads a whole contiguous array over the card. Otherwise a block takes one result, or 32 adjacent ones."""
    reduced = range(values.ndim) if axis is None else np.atleast_1d(axis) % values.ndim
    kept = [number for number in range(values.ndim) if number not in reduced]
    if not kept:
        return not values.flags.forc
    adjacent = math.prod(values.shape[number] for number in kept if values.strides[number] == values.itemsize)
    return n_results <= min(adjacent, 32)


def _on_one_array(name):
    def kernel(a, *arguments, **options):
        simulator.launch(name)
        return new(getattr(np, name)(values_of(a), *arguments, **options), "K" if name.endswith("_like") else "C")

    return kernel


def _creation(name):
    def kernel(*arguments, **options):
        simulator.launch(name)
        return new(getattr(np, name)(*arguments, **options), "K")

    return kernel


def _view(name):
    return lambda a, *arguments, **options: a._view(getattr(np, name)(a._values, *arguments, **options))


KERNELS = {
    name: family(name)
    for family, names in [
        (_elementwise, _ELEMENTWISE),
        (_reduction, _REDUCTIONS),
        (_on_one_array, _ON_ONE_ARRAY),
        (_creation, _CREATIONS),
        (_view, _VIEWS),
    ]
    for name in names.split()
}
