"""From the command line's options to the keywords of `fit`."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import xarray

from .. import roles
from ..api.options import Options
from ..fields.geometry import geometry_of
from ..fields.labelled import layout_of
from ..files import open_static
from ..sensors.listed import listed_stations
from .options import Method, Site, SolverOptions, listed
from .reading import Fields

_MAPS = ("allowed", "cost", "weights")


def method_keywords(method: Method, of_solver: SolverOptions) -> dict[str, Any]:
    """Checked here already, so that a misspelt name does not wait for the files."""
    keywords = asdict(method) | of_solver
    keywords |= {"n_sensors": keywords.pop("sensors"), "n_modes": keywords.pop("modes")}
    keywords["target_rmse"] = _errors(method.target_rmse, "--target-rmse")
    keywords |= {
        "season": _season(method.season),
        "bounds": bounds_of(method.bounds),
        "history": _history(method.history),
    }
    keywords["transform"] = transform_of(method.transform)
    _ = Options.of("fit", keywords).estimator
    return {name: value for name, value in keywords.items() if value is not None}


def site_paths(site: Site) -> list[str]:
    """The files that the options name, as they are spelt there."""
    maps = [file_and_variable(text)[0] for name in _MAPS if (text := getattr(site, name))]
    return [str(path) for path in (*maps, site.existing) if path]


def site_keywords(site: Site, fields: Fields, measured: Fields | None = None) -> dict[str, Any]:
    """All but the weights concern the `measured` fields, by default all."""
    measured = measured or fields
    keywords: dict[str, Any] = {"min_distance": site.min_distance, "seed": site.seed}
    keywords["noise"] = noise = _errors(site.noise, "--noise")
    if isinstance(noise, dict) and set(noise) != set(measured.inside):
        names = ", ".join(map(str, measured.inside))
        raise ValueError(f"--noise is {site.noise!r}; give one number, or one for each of {names}")
    for name in _MAPS:
        if name == "weights" and (site.weights or "").lower() == "none":
            keywords[name] = 1
        elif text := getattr(site, name):
            keywords[name] = static_map(text, fields if name == "weights" else measured, f"--{name}")
    if site.existing is not None:
        keywords["existing"] = stations(site.existing, measured, "existing")
    return {name: value for name, value in keywords.items() if value is not None}


def map_path(text: str) -> Path:
    return Path(file_and_variable(text)[0])


def static_map(text: str, fields: Fields, option: str) -> xarray.DataArray:
    """The map that FILE:VAR names, on the fields' grid and inside their region."""
    static = open_static(*file_and_variable(text))
    return fields.region.cut(_on_the_grid(static, next(iter(fields.whole.values())), option))


def transform_of(text: str | None) -> Any:
    return None if text is None else _by_variable(text, str.lower)


def bounds_of(text: str | None) -> Any:
    def ends(item: str) -> Any:
        if item.lower() == "none":
            return False
        low, high = item.split(":")
        return tuple(float(end) if end.strip() else None for end in (low, high))

    try:
        return None if text is None else _by_variable(text, ends)
    except ValueError:
        raise ValueError(
            f"--bounds is {text!r}; give LOW:HIGH such as 0: or 0:1, by variable as ice=0:1, or none"
        ) from None


def _history(text: str | None) -> bool | int:
    if text is None or text == "auto":
        return text is not None
    if not text.isdecimal():
        raise ValueError(f"--history is {text!r}; give it alone, or with a number of steps such as 16")
    return int(text)


def _season(text: str) -> Any:
    try:
        return {"auto": "auto", "none": False}[text.lower()] if text.isalpha() else float(text)
    except (KeyError, ValueError):
        raise ValueError(f"--season is {text!r}; give auto, none, or a period in steps such as 12") from None


def _by_variable(text: str, parse: Callable[[str], Any]) -> Any:
    """One value, or a dict from NAME=VALUE,..."""
    if "=" not in text:
        return parse(text)
    return {name.strip(): parse(value.strip()) for name, value in (item.split("=") for item in listed([text]))}


def _errors(text: str | None, option: str) -> Any:
    if text is None:
        return None
    try:
        return _by_variable(text, float)
    except ValueError:
        raise ValueError(f"{option} is {text!r}; give a number such as 0.1, or one by variable: u=0.1,v=0.2") from None


def file_and_variable(text: str) -> tuple[str, str | None]:
    path, _, variable = text.rpartition(":")
    return (text, None) if Path(text).exists() or not path else (path, variable)


def _on_the_grid(static: xarray.DataArray, field: xarray.DataArray, option: str) -> xarray.DataArray:
    """`static` with the field's names for its dimensions and coordinates, so that the same region can be cut."""
    grid = field.isel({roles.time_dim(field): 0}, drop=True)
    pairs = zip(roles.latitude_longitude(static) or (), roles.latitude_longitude(grid) or (), strict=False)
    static = static.rename({ours: theirs for ours, theirs in pairs if ours != theirs}).squeeze(drop=True)
    if strangers := [dim for dim in static.dims if dim not in grid.dims]:
        free = [dim for dim in grid.dims if dim not in static.dims and grid.sizes[dim] > 1]
        if [static.sizes[dim] for dim in strangers] != [grid.sizes[dim] for dim in free]:
            raise ValueError(f"{option} has the sizes {dict(static.sizes)}, but {field.name} has {dict(grid.sizes)}")
        names = dict(zip(strangers, free, strict=True))
        coords = {names.get(key, key): label.variable for key, label in static.coords.items()}
        static = xarray.DataArray(
            static.values,
            {key: ([names.get(dim, dim) for dim in v.dims], v.values, v.attrs) for key, v in coords.items()},
            [names.get(dim, dim) for dim in static.dims],
            static.name,
        )
    # Points with no coordinates of their own are the field's, in the field's order.
    fitting = {key: v.variable for key, v in grid.coords.items() if v.ndim and v.sizes.items() <= static.sizes.items()}
    if all(np.array_equal(static[key].values, label.values) for key, label in fitting.items() if key in static.coords):
        return static.assign_coords(fitting)
    return static


def stations(path: Path, fields: Fields, option: str) -> dict[str, Any]:
    layout = layout_of(fields.inside, None)
    if (geometry := geometry_of(layout, None)) is None:
        raise ValueError(f"--{option} needs the points' positions; name the arrays that hold them with --coords")
    stations = listed_stations(path, layout, geometry, option, fields.decimal)
    usual = dict(zip(("lat", "lon"), geometry.names, strict=False)) if geometry.on_sphere else {}
    points = {usual.get(name, name): values for name, values in stations.items() if name not in ("name", "reads")}
    # The nearest point inside would be taken for such a station, and its readings misread.
    if (outside := np.flatnonzero(fields.region.excludes(next(iter(fields.whole.values())), points))).size:
        names = [repr(stations["name"][row]) if "name" in stations else f"number {row + 1}" for row in outside]
        raise ValueError(
            f"{path} has stations outside --region {fields.region.text}: {', '.join(names)}. "
            "Leave them out, or widen the region"
        )
    return stations
