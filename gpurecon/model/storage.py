"""The model file: one .npz of plain arrays and a JSON header. docs/models.md describes it."""

from __future__ import annotations

import json
import os
import zipfile
import zlib
from dataclasses import asdict
from types import ModuleType
from typing import Any

import numpy as np

from ..backend import Axis, Runner, to_host
from ..bases.modes import Spectrum
from ..estimation.estimator import Estimator
from ..fields.geometry import Geometry
from ..fields.layout import Coordinate, Labels, Layout, Variable
from ..files.atomic import atomic
from ..files.tree import flatten, unflatten
from .basis import Basis
from .model import Model
from .network import Network
from .settings import Settings
from .space import Space
from .summary import Summary
from .uncertainty import Uncertainty

FORMAT, VERSION = "gpurecon model", 1


def save(model: Model, path: str | os.PathLike[str], overwrite: bool) -> None:
    if not isinstance(model.estimator.solver, str):
        raise ValueError(
            "a model with a solver of your own cannot be saved, as the file holds no code; use a named one"
        )
    arrays: dict[str, Any] = {}
    tree = flatten(_described(model), arrays)
    arrays = {name: to_host(array) for name, array in arrays.items()}
    arrays["header"] = np.array(json.dumps({"format": FORMAT, "version": VERSION, "model": tree}))
    with atomic(path, overwrite=overwrite) as temporary, open(temporary, "wb") as file:
        np.savez(file, **arrays)


def load(path: str | os.PathLike[str], *, xp: ModuleType | str | None = None, memory: int | str | None = None) -> Model:
    """Open a model that `Model.save` wrote. It computes with `xp`, which is NumPy by default, within `memory`.

    Examples
    --------
    >>> import pathlib, tempfile, gpurecon as gr
    >>> model = gr.fit(gr.datasets.synthetic_ocean(500, 40), n_sensors=5)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     model.save(pathlib.Path(folder, "model.npz"))
    ...     load(pathlib.Path(folder, "model.npz")).expected_rmse == model.expected_rmse
    True
    """
    runner = Runner.choose(xp, Settings(memory=memory).budget, None, os.path.getsize(path))
    with open(path, "rb") as file:
        try:
            with np.lib.npyio.NpzFile(file) as arrays:
                header = json.loads(str(arrays["header"])) if "header" in arrays else {}
                is_ours = header.get("format") == FORMAT
                if is_ours and header["version"] <= VERSION:
                    with runner.active():
                        return _rebuilt(unflatten(header["model"], arrays), runner)
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, TypeError, AttributeError) as error:
            raise ValueError(f"{path} is not a gpurecon model, or is cut off or damaged ({error})") from error
    if is_ours:
        raise ValueError(
            f"{path} has format version {header['version']}, newer than this gpurecon's {VERSION}; upgrade gpurecon"
        )
    raise ValueError(f"{path} is not a gpurecon model; pass a file written by model.save or `gpurecon place`")


def _described(model: Model) -> dict[str, Any]:
    space, network, basis = model.space, model.network, model.basis
    # Patterns that are the basis's first modes are stored once.
    is_modal = model.summary.basis == "POD" and model.summary.n_modes is not None
    return {
        "layout": {
            "container": space.layout.container,
            "attrs": space.layout.attrs,
            "variables": [
                _fields(own, "name grid time_axis") | {"labels": _labels(own)} for own in space.layout.variables
            ],
        },
        "space": {"kept": space.rows.kept, **_fields(space, "mean scale factors")},
        "network": _fields(network, "places measurement moved labels"),
        "geometry": network.geometry and _fields(network.geometry, "names values on_sphere"),
        "patterns": None if is_modal else model.patterns,
        "estimator": _fields(model.estimator, "solver design mix noise alpha sparsity rounding"),
        "basis": _fields(basis, "patterns coefficients degrees method excess_error"),
        "spectrum": _fields(basis.spectrum, "values total resolved"),
        "uncertainty": _fields(model.uncertainty, "bars expected baseline spread"),
        "extremes": model.extremes,
        "summary": asdict(model.summary),
    }


def _fields(record: Any, names: str) -> dict[str, Any]:
    return {name: getattr(record, name) for name in names.split()}


def _labels(variable: Variable) -> dict[str, Any] | None:
    return variable.labels and _fields(variable.labels, "dims time_dim coords attrs")  # type: ignore[return-value]


def _rebuilt(saved: dict[str, Any], runner: Runner) -> Model:
    def placed(part: str, names: str) -> dict[str, Any]:
        """The fields of `part`, with the arrays `names` on the device."""
        moved = {
            name: runner.home.asarray(saved[part][name]) for name in names.split() if saved[part][name] is not None
        }
        return {**saved[part], **moved}

    variables = []
    for own in saved["layout"]["variables"]:
        if labels := own["labels"]:
            labels = Labels(
                **labels | {"coords": {name: Coordinate(*parts) for name, parts in labels["coords"].items()}}
            )
        variables.append(Variable(**own | {"labels": labels}))
    layout = Layout(**saved["layout"] | {"variables": tuple(variables)})
    parts = placed("space", "mean scale")
    rows = Axis(Axis.of([variable.size for variable in variables]).offsets, parts.pop("kept"))
    space = Space(layout, rows, runner, **parts)
    geometry = saved["geometry"] and Geometry(**saved["geometry"])
    network = Network(space, geometry=geometry, **placed("network", "measurement"))
    basis = Basis(space, spectrum=Spectrum(**saved["spectrum"]), **placed("basis", "patterns coefficients"))
    summary, uncertainty = Summary(**saved["summary"]), Uncertainty(**placed("uncertainty", "bars spread"))
    patterns = (
        basis.patterns[: summary.n_modes, :] if saved["patterns"] is None else runner.home.asarray(saved["patterns"])
    )
    estimator = Estimator(**placed("estimator", "design mix noise"))
    return Model(network, patterns, estimator, basis, saved["extremes"], summary, uncertainty)
