"""What one coordinate is: by the CF conventions, which cf-xarray knows, or else by the names that models use.

A `label` is anything with `attrs` and a `dtype`.
"""

from __future__ import annotations

import re
from collections.abc import Hashable
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from ..checks import require_extra

if TYPE_CHECKING:
    import xarray

_TIME_NAMES = re.compile(
    r"t|times?|time_?(steps?|stamp|counter|index|\d+)|(valid|ocean|scrum)_time|dates?|datetime|snapshots?|frames?"
    r"|steps?|days?|months?|years?"
)
_GEOGRAPHIC_NAMES = {
    kind: re.compile(rf"(nav_|x|t|u|v|c|geo)?{stem}s?(_rho|_psi|_u|_v|_?cell|c)?")
    for kind, stem in (("latitude", "lat(itude)?"), ("longitude", "lon(g|gitude)?"))
}


@cache
def _cf_table() -> dict[str, dict[str, list[str]]]:
    """For each attribute, the roles that each of its values declares."""
    require_extra("cf_xarray", "Reading the attributes of labelled data", "xarray")
    from cf_xarray.criteria import coordinate_criteria

    table: dict[str, dict[str, list[str]]] = {}
    for role, criteria in coordinate_criteria.items():
        for attribute in criteria.keys() - {"long_name"}:
            for value in criteria[attribute]:
                table.setdefault(attribute, {}).setdefault(value.lower(), []).append(role)
    return table


def declared(label: Any) -> set[str]:
    """Which of "T", "X", "Y", "Z", "vertical", "latitude" and "longitude" the attributes say that `label` is."""
    return {
        role
        for attribute, value in label.attrs.items()
        if isinstance(value, str)
        for role in _cf_table().get(attribute, {}).get(value.strip().lower().replace(" ", "_"), ())
    }


def named_by(array: Any, attribute: str) -> list[str]:
    """The variables that "coordinates", "grid_mapping" or "cell_measures" names. xarray may keep it in `encoding`."""
    words = str(array.attrs.get(attribute) or getattr(array, "encoding", {}).get(attribute) or "").split()
    keys = [word[:-1] for word in words if word.endswith(":")]
    # These have the forms "crs: x y" and "area: cell_area".
    return keys if keys and attribute == "grid_mapping" else [word for word in words if not word.endswith(":")]


def latitude_longitude(array: xarray.DataArray | xarray.Dataset) -> tuple[str, str] | None:
    """The names of the true geographic coordinates, or None without both.

    They may be 1-D, curvilinear or unstructured. The axes of a rotated-pole grid do not count.

    Examples
    --------
    >>> import xarray
    >>> latitude_longitude(xarray.DataArray([[1.0]], coords={"Lat": [0.0], "Lon": [0.0]}))
    ('Lat', 'Lon')
    """
    found, listed = [], named_by(array, "coordinates")
    for kind in _GEOGRAPHIC_NAMES:
        claims = {
            str(name): (label.ndim > 0, claim, name in listed)
            for name, label in array.coords.variables.items()
            if (claim := geographic_claim(name, label, kind))
        }
        if not claims:
            return None
        found.append(max(claims, key=claims.__getitem__))
    return found[0], found[1]


def geographic_claim(name: Hashable, label: Any, kind: str) -> int:
    """How surely `label` is the "latitude" or "longitude": 2 by CF attributes, 1 by name, else 0."""
    is_projected = str(label.attrs.get("standard_name", "")).startswith(("grid_", "projection_"))
    if label.dtype.kind not in "iuf" or is_projected or _units(label) in ("m", "km"):
        return 0
    return 2 if kind in declared(label) else int(geographic_kind(name) == kind)


def geographic_kind(name: Hashable) -> str | None:
    """Whether a name is a usual one for "latitude" or for "longitude"."""
    return next((kind for kind, names in _GEOGRAPHIC_NAMES.items() if names.fullmatch(str(name).lower())), None)


def degrees(name: Hashable, label: Any) -> Any:
    """The values of a coordinate; in degrees if it is a latitude or longitude that is stored in radians."""
    if is_in_radians(label) and any(geographic_claim(name, label, kind) for kind in _GEOGRAPHIC_NAMES):
        return np.degrees(label.values)
    return label.values


def is_in_radians(label: Any) -> bool:
    return _units(label).startswith("rad")


def cartesian_axis(name: Hashable, label: Any) -> str | None:
    """One of "X", "Y" and "Z", if `label` gives positions along that axis."""
    if label.dtype.kind not in "iuf":
        return None
    match = re.fullmatch(r"([XYZ])(C|_RHO|_PSI|_U|_V)?", str(name).upper())
    return match[1] if match else min(declared(label) & set("XYZ"), default=None)


def is_position(name: Hashable, label: Any) -> bool:
    """Whether a variable gives the points' positions even if no field lists it among its coordinates."""
    return str(name).lower() in ("x", "y", "z") or any(
        geographic_claim(name, label, kind) for kind in _GEOGRAPHIC_NAMES
    )


def is_time_name(name: Hashable) -> bool:
    return bool(_TIME_NAMES.fullmatch(str(name).lower()))


def is_time(name: Hashable, label: Any, *, or_duration: bool = False) -> bool:
    """Whether a variable holds times, by its values, its attributes or its name."""
    if or_duration and _units(label) in ("days", "hours", "minutes", "seconds", "s"):
        return True
    return holds_dates(label) or declares_time(label) or str(name).lower() == "time"


def is_forecast_start(name: Hashable, label: Any) -> bool:
    """Whether these are the times at which forecasts began, rather than those that they are for."""
    return "reference" in f"{name} {label.attrs.get('standard_name')}"


def holds_dates(label: Any) -> bool:
    if label.dtype.kind == "O" and label.size:
        return hasattr(label.values.flat[0], "timetuple")
    return bool(label.dtype.kind == "M")


def declares_time(label: Any) -> bool:
    return "T" in declared(label) or " since " in _units(label)


def _units(label: Any) -> str:
    return str(label.attrs.get("units", "")).strip().lower()
