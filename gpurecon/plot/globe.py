"""Drawing on a Cartopy axis, whatever its projection."""

from __future__ import annotations

from typing import Any

from ..backend import HostArray


def is_map(ax: Any) -> bool:
    return hasattr(ax, "projection") and hasattr(ax, "coastlines")


def system_of(on_sphere: bool, grid_mapping: Any) -> Any:
    """The coordinate system of a field's positions: degrees, or that of its CF `grid_mapping`."""
    from cartopy import crs

    if on_sphere:
        return crs.PlateCarree()
    if grid_mapping is None:
        raise ValueError(
            "a Cartopy axis needs the field's latitude and longitude, or its grid_mapping; give coords, or a plain axis"
        )
    if grid_mapping.get("grid_mapping_name") == "rotated_latitude_longitude":
        pole = (grid_mapping[f"grid_north_pole_{name}"] for name in ("longitude", "latitude"))
        return crs.RotatedPole(*pole, grid_mapping.get("north_pole_grid_longitude", 0))
    from pyproj import CRS

    return CRS.from_cf(grid_mapping)


def projected(ax: Any, system: Any, x: HostArray, y: HostArray) -> tuple[HostArray, HostArray]:
    """In the axis's own coordinates; not finite where a point is out of sight."""
    from cartopy import crs

    points = ax.projection.transform_points(system if isinstance(system, crs.CRS) else crs.CRS(system), x, y)
    return points[..., 0], points[..., 1]


def wraps_itself(system: Any) -> bool:
    """Whether Cartopy knows the system's edges, and so can cut cells at the seam of the map."""
    from cartopy import crs

    return isinstance(system, crs.Projection)
