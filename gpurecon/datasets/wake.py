"""The periodic wake of a cylinder at Reynolds number 100, shipped as quantised POD modes."""

from collections.abc import Mapping
from importlib import resources
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..fields.layout import Components

ARCHIVE = "cylinder_wake.npz"
CYLINDER_RADIUS = 0.5
N_SNAPSHOTS = 300
SNAPSHOT_INTERVAL = 0.2

# The widest cells of each axis over the narrowest, which lie at the cylinder and its shear layers.
_GRADING = 3


def _graded(low: float, high: float, count: int) -> NDArray[np.float64]:
    """The centres of `count` cells from `low` to `high`, whose width at x goes as sqrt(core^2 + x^2)."""
    core = high / np.sqrt(_GRADING**2 - 1)
    start, stop = np.arcsinh(np.array([low, high]) / core)
    return np.asarray(core * np.sinh(start + (stop - start) * (np.arange(count) + 0.5) / count))


_X, _Y = _graded(-2, 10, 200), _graded(-3, 3, 120)


def cylinder_wake(*, labelled: bool = False) -> Any:
    """Load the velocity behind a cylinder that sheds vortices, at Reynolds number 100.

    The cylinder has diameter 1 and stands at the origin, in a stream of speed 1 along x. The points are
    the centres of 120 (y) by 200 (x) cells that cover -2 < x < 10 and -3 < y < 3. Along each axis they are
    three times as wide at the far edge as at the cylinder. The 300 snapshots lie 0.2 apart and span about
    ten periods.

    Parameters
    ----------
    labelled : bool, default False
        Return an xarray Dataset with dimensions (time, y, x). This needs xarray.

    Returns
    -------
    dict or xarray.Dataset
        ``"u"`` and ``"v"``, float32 and NaN inside the cylinder. In the dict each is (24000, 300), with
        the grid flattened in C order. Both forms declare that u and v share a unit, so they are not scaled apart.

    See Also
    --------
    cylinder_wake_coords : Where the points lie.

    Examples
    --------
    >>> wake = cylinder_wake()
    >>> wake["u"].shape
    (24000, 300)
    >>> wake["v"][:, 0].reshape(120, 200).shape  # one snapshot as an image
    (120, 200)
    """
    with resources.files("gpurecon.datasets").joinpath(ARCHIVE).open("rb") as file, np.load(file) as archive:
        u, v = unpack(archive)
    return _label(u, v) if labelled else Components(u=u, v=v)


def cylinder_wake_coords() -> NDArray[np.float64]:
    """Give the position of each point of `cylinder_wake`.

    Returns
    -------
    numpy.ndarray
        (24000, 2): x and y, in diameters from the cylinder's centre.

    Examples
    --------
    >>> cylinder_wake_coords()[:2].round(3)
    array([[-1.977, -2.954],
           [-1.93 , -2.954]])
    """
    return np.stack(np.meshgrid(_X, _Y), axis=-1).reshape(-1, 2)


def unpack(archive: Mapping[str, NDArray[Any]]) -> NDArray[np.float32]:
    """Expand `mean` (2, N), `modes` (K, 2, N) and `coefficients` (K, M) to u and v, (2, N, M)."""
    velocity = np.tensordot(archive["modes"].astype(np.float32), archive["coefficients"], axes=(0, 0))
    # The mean is NaN inside the cylinder, which masks every snapshot.
    velocity += archive["mean"][..., None]
    return velocity


def _label(u: NDArray[np.float32], v: NDArray[np.float32]) -> Any:
    import xarray

    def variable(values: NDArray[np.float32], long_name: str) -> Any:
        frames = values.T.reshape(N_SNAPSHOTS, _Y.size, _X.size)
        return ("time", "y", "x"), frames, {"long_name": long_name, "units": "U"}

    times = SNAPSHOT_INTERVAL * np.arange(N_SNAPSHOTS)
    return xarray.Dataset(
        {"u": variable(u, "streamwise velocity"), "v": variable(v, "cross-stream velocity")},
        coords={
            "time": ("time", times, {"long_name": "time", "units": "D/U"}),
            "y": ("y", _Y, {"long_name": "cross-stream position", "units": "D"}),
            "x": ("x", _X, {"long_name": "streamwise position", "units": "D"}),
        },
        attrs={
            "title": "Cylinder wake at Reynolds number 100",
            "comment": "D is the cylinder's diameter and U the speed of the free stream.",
        },
    )
