"""The algebra of second-order cones, {(head, tail): |tail| <= head}, for the interior-point method.

A batch of G cones for each of T snapshots is a (T, 1 + D, G) array: the heads, then tails of length D.
"""

from __future__ import annotations

from typing import NamedTuple

from ..backend import Array, namespace

_TINY = 1e-60


def head(points: Array) -> Array:
    return points[:, :1, :]


def tail(points: Array) -> Array:
    return points[:, 1:, :]


def join(heads: Array, tails: Array) -> Array:
    return namespace(heads).concat([heads, tails], axis=1)


def dot(left: Array, right: Array) -> Array:
    """(T, 1, G): the inner product within each cone."""
    product = left * right
    return product if product.shape[1] == 1 else namespace(left).sum(product, axis=1, keepdims=True)


def depth(points: Array) -> Array:
    """sqrt(head^2 - |tail|^2), kept above zero where rounding puts a point on the boundary."""
    xp = namespace(points)
    heads, length = head(points), xp.sqrt(dot(tail(points), tail(points)))
    return xp.sqrt(xp.maximum(heads - length, 1e-16 * heads) * (heads + length) + _TINY)


def boost(axis: Array, points: Array, sign: float = 1.0) -> Array:
    """The hyperbolic rotation that takes (1, 0) to `axis`, of depth 1; with `sign` -1, its inverse."""
    along = dot(tail(axis), tail(points))
    return join(
        head(axis) * head(points) + sign * along,
        tail(points) + (along / (1 + head(axis)) + sign * head(points)) * tail(axis),
    )


def inverse_reach(points: Array, steps: Array) -> Array:
    """(T, 1, 1): one over the multiple of `steps` at which the first of `points` leaves its cone."""
    xp, size = namespace(points), depth(points)
    seen_from_axis = boost(points / size, steps / size, -1.0)
    excess = xp.sqrt(dot(tail(seen_from_axis), tail(seen_from_axis))) - head(seen_from_axis)
    return xp.max(excess, axis=2, keepdims=True)


class Scaling(NamedTuple):
    """Nesterov and Todd's W = factor x boost(axis), for which W dual = W^-1 primal = middle."""

    factor: Array
    axis: Array
    middle: Array

    def apply(self, points: Array) -> Array:
        return self.factor * boost(self.axis, points)

    def twice(self, points: Array) -> Array:
        """W^2 points."""
        return self.factor**2 * (2 * dot(self.axis, points) * self.axis + join(-head(points), tail(points)))

    def correction(self, primal_step: Array, dual_step: Array, gap: Array) -> Array:
        """What Mehrotra's corrector adds to `primal_step + W^2 dual_step`, to aim at `gap` in each cone."""
        left, right = boost(self.axis, primal_step, -1.0) / self.factor, self.apply(dual_step)
        heads = gap - dot(left, right)
        tails = -(head(left) * tail(right) + head(right) * tail(left))
        # Divide by `middle` in the Jordan product (a . b, a_head b_tail + b_head a_tail).
        heads = (head(self.middle) * heads - dot(tail(self.middle), tails)) / depth(self.middle) ** 2
        return self.apply(join(heads, (tails - heads * tail(self.middle)) / head(self.middle)))


def scaling(primal: Array, dual: Array) -> Scaling:
    xp, primal_depth, dual_depth = namespace(primal), depth(primal), depth(dual)
    primal, dual = primal / primal_depth, dual / dual_depth
    mean = xp.sqrt((1 + xp.maximum(dot(primal, dual), 1.0)) / 2)
    axis = (primal + join(head(dual), -tail(dual))) / (2 * mean)
    # boost(axis, dual) written out, since it cancels near the boundary.
    tails = (mean + head(dual)) * tail(primal) + (mean + head(primal)) * tail(dual)
    middle = join(mean, tails / (head(primal) + head(dual) + 2 * mean))
    return Scaling(xp.sqrt(primal_depth / dual_depth), axis, xp.sqrt(primal_depth * dual_depth) * middle)
