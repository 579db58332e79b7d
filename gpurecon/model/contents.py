"""A model as plain data, and back."""

from __future__ import annotations

from dataclasses import asdict, fields
from typing import Any

import numpy as np

from ..backend import Axis, Runner, moved
from ..decomposition.modes import Spectrum
from ..estimators import fitted_types
from ..estimators.season import Cycle, FittedSeasonal
from ..fields.geometry import Geometry
from ..fields.layout import Coordinate, Labels, Layout, Variable
from ..selection.error_bars import N_PHASES, ErrorBars
from ..selection.fitted_outputs import FittedOutputs
from ..selection.removals import Removals
from ..selection.screen import Screen
from ..selection.seasons import Climatology
from ..sensors.measurement_matrix import MeasurementMatrix
from ..sensors.observation import Observation
from ..sensors.point_sensors import PointSensors
from ..training.domain import Domain
from ..training.space import Space
from .basis import Basis
from .model import Model
from .summary import Summary


def as_contents(model: Model) -> dict[str, Any]:
    estimator, basis, outputs, removals = model.estimator, model.basis, model.outputs, model.removals
    season = None
    if isinstance(estimator, FittedSeasonal):
        season, estimator = _fields(estimator, "rest"), estimator.rest
    space, layout = basis.space, basis.space.layout
    variables = [_fields(variable) | {"labels": _fields(variable.labels)} for variable in layout.variables]
    kind = next(name for name, fitted_type in fitted_types().items() if type(estimator) is fitted_type)
    return {
        "layout": {
            "container": layout.container,
            "attrs": layout.attrs,
            "variables": variables,
            "run_axis": layout.run_axis,
            "axes": layout.axes,
        },
        "space": _fields(space, "layout", "rows", "runner", "field_rows")
        | {"kept": space.rows.kept, "coords": _fields(space.coords)},
        "observation": _of_sensors(model.observation),
        "outputs": outputs and _fields(outputs) | {"errors": _fields(outputs.errors)},
        "removals": removals and {"network": _of_sensors(removals.network), "rmse": removals.rmse},
        "estimator": {"kind": kind, **estimator.saved()},
        "season": season,
        "climatology": _fields(model.climatology),
        "screen": _fields(model.screen),
        "patterns": model.stored_patterns,
        "basis": _fields(basis, "space", "spectrum", "times"),
        "spectrum": _fields(basis.spectrum),
        "errors": _fields(model.errors),
        "extremes": model.extremes,
        "summary": asdict(model.summary),
    }


def from_contents(saved: dict[str, Any], runner: Runner) -> Model:
    """With the large arrays on the runner's device."""

    def part(key: str, *large: str) -> Any:
        return {name: moved(value, runner.home) if name in large else value for name, value in saved[key].items()}

    layout = Layout(**saved["layout"] | {"variables": tuple(map(_variable, saved["layout"]["variables"]))})
    known = part("space", "mean", "scale", "region")
    rows = Axis(Axis.of([variable.size for variable in layout.variables]).offsets, known.pop("kept"))
    known["coords"] = known["coords"] and Geometry(**known["coords"])
    known["domains"] = tuple(Domain(*domain) for domain in known["domains"])
    space = Space(layout, rows, runner, **known)
    sensors, estimator = part("observation", "matrix"), part("estimator", *saved["estimator"])
    observation = (
        MeasurementMatrix(space, sensors["matrix"]) if sensors["kind"] == "matrix" else _sensors(sensors, space)
    )
    if outputs := saved.get("outputs"):
        domains = tuple(Domain(*domain) for domain in outputs["domains"])
        outputs = FittedOutputs(**outputs | {"domains": domains, "errors": ErrorBars(**outputs["errors"])})
    removals = saved.get("removals")
    fitted = fitted_types()[estimator.pop("kind")].restored(estimator)
    climatology, errors = (
        saved["climatology"] and part("climatology", "patterns"),
        part("errors", "bars", "readings_root", "by_phase"),
    )
    return Model(
        observation,
        FittedSeasonal(fitted, **moved(saved["season"], runner.home)) if saved["season"] else fitted,
        moved(saved["patterns"], runner.home),
        Basis(space, spectrum=Spectrum(**saved["spectrum"]), **part("basis", "patterns", "coefficients")),
        climatology
        and Climatology(**climatology | {"cycles": tuple(Cycle(*cycle) for cycle in climatology["cycles"])}),
        saved["extremes"],
        Summary(**saved["summary"]),
        ErrorBars(**errors | {"cycle": errors.get("cycle") and Cycle(*errors["cycle"])}),
        saved["screen"] and Screen(**saved["screen"]),
        outputs,
        removals and Removals(_sensors(removals["network"], space), removals["rmse"]),
    )


def check_shapes(model: Model) -> None:
    """Raise a ValueError unless the parts of this model, on the host, fit each other."""
    observation, basis, errors = model.observation, model.basis, model.errors
    climatology, screen, summary = model.climatology, model.screen, model.summary
    space, n_modes = basis.space, basis.n_modes
    n_rows, n_variables, size = space.rows.size, len(space.layout.variables), space.rows.offsets[-1]
    for name, index, stop in [
        ("kept", space.rows.kept, size),
        ("points", observation.indices, observation.space.layout.point_offsets[-1]),
    ]:
        if index is not None and (
            index.ndim != 1 or len(np.unique(index)) < len(index) or ((index < 0) | (index >= stop)).any()
        ):
            raise ValueError(f"{name} are not distinct indices below {stop}")
    n_channels = len(observation.channel_sensors)
    n_harmonics = sum(2 * cycle.n_harmonics for cycle in climatology.cycles) if climatology else 0
    n_given = n_channels + n_harmonics * isinstance(model.estimator, FittedSeasonal)
    expected = {
        "domains": (space.domains and range(len(space.domains)), (n_variables,)),
        "by_phase": (errors.by_phase, (N_PHASES, n_rows)),
        "within_runs": (errors.within_runs, (n_variables,)),
        "climatology": (climatology and climatology.patterns, (n_harmonics, n_rows)),
        "offsets": (climatology and climatology.offsets, (n_harmonics,)),
        "root": (climatology and climatology.root, (n_harmonics, n_harmonics)),
        "library": (screen.library[:, 0] if screen and screen.library is not None else None, (n_channels,)),
        "vectors": (screen and screen.vectors, (n_channels, n_channels)),
        **{name: (screen and getattr(screen, name), (n_channels,)) for name in ("values", "units", "z_limits")},
        "mean": (space.mean, (n_rows,)),
        "scale": (space.scale, (n_rows,)),
        "region": (space.region, (n_rows,)),
        "factors": (space.factors, (n_variables,)),
        "coords": (space.coords and space.coords.values[0], (size,)),
        "modes": (basis.patterns, (n_modes, n_rows)),
        "coefficients": (basis.coefficients, (n_modes, summary.n_snapshots + summary.n_empty)),
        "singular values": (basis.spectrum.values[:n_modes], (n_modes,)),
        "bars": (errors.bars, (n_rows,)),
        "expected": (errors.expected, (n_variables,)),
        "baseline": (errors.baseline, (n_variables,)),
        "readings_root": (errors.readings_root, (n_given, n_given)),
        "extremes": (model.extremes, (n_variables, 2)),
    }
    if isinstance(observation, PointSensors):
        expected["geometry"] = (observation.geometry and observation.geometry.values[0], (observation.size,))
        count = observation.size if observation.statuses else observation.n_installed
        given = {"moved": observation.moved, **(observation.true_positions or {})}
        expected |= {f"installed {name}": (values, (count,)) for name, values in given.items()}
    for variable in space.layout.variables:
        sizes = dict(zip(variable.labels.dims, variable.grid, strict=True)) if variable.labels else {}
        for name, (dims, values, _) in variable.labels.coords.items() if variable.labels else ():
            expected[f"coordinate {name}"] = (values, tuple(sizes[dim] for dim in dims))
    for name, (array, shape) in expected.items():
        if array is not None and np.shape(array) != shape:
            raise ValueError(f"{name} has shape {np.shape(array)}, where {shape} is needed")
    readings = np.full((n_given, 1), np.nan)
    readings[:n_channels] = observation.anomalies(observation.apply(space.mean)[:, None]).real
    coefficients = model.estimator.coefficients(readings)
    if model.patterns.shape != (len(coefficients), n_rows):
        raise ValueError(f"patterns has shape {model.patterns.shape}, where {(len(coefficients), n_rows)} is needed")
    if model.outputs and model.outputs.at(coefficients).shape[:1] != model.outputs.errors.bars.shape:
        raise ValueError("the outputs do not fit their errors")


def _of_sensors(observation: Observation) -> dict[str, Any]:
    if not isinstance(observation, PointSensors):
        return {"kind": "matrix", **_fields(observation, "space")}
    return {"kind": "points", **_fields(observation, "space"), "geometry": _fields(observation.geometry)}


def _sensors(saved: dict[str, Any], space: Space) -> PointSensors:
    known = {name: value for name, value in saved.items() if name != "kind"}
    known["geometry"] = saved["geometry"] and Geometry(**saved["geometry"])
    return PointSensors(space.of_readings, **known)


def _fields(record: Any, *left_out: str) -> Any:
    return record and {
        entry.name: getattr(record, entry.name) for entry in fields(record) if entry.name not in left_out
    }


def _variable(saved: dict[str, Any]) -> Variable:
    if labels := saved["labels"]:
        labels = Labels(**labels | {"coords": {name: Coordinate(*parts) for name, parts in labels["coords"].items()}})
    return Variable(**saved | {"labels": labels})
