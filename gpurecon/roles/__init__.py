"""What the dimensions, coordinates and variables of labelled data stand for, in files and in memory alike."""

from .coordinates import (
    cartesian_axis,
    degrees,
    geographic_claim,
    geographic_kind,
    is_forecast_start,
    is_in_radians,
    is_position,
    is_time,
    is_time_name,
    latitude_longitude,
    named_by,
)
from .dimensions import checked_axes, dimension_roles, is_level, require_space, run_coordinate, time_dim
from .variables import COMPONENT, N_COMPONENTS, PART_OF, attributes_of, field_names, label_names, numeric_names

__all__ = [
    "COMPONENT",
    "N_COMPONENTS",
    "PART_OF",
    "attributes_of",
    "cartesian_axis",
    "checked_axes",
    "degrees",
    "dimension_roles",
    "field_names",
    "geographic_claim",
    "geographic_kind",
    "is_forecast_start",
    "is_in_radians",
    "is_level",
    "is_position",
    "is_time",
    "is_time_name",
    "label_names",
    "latitude_longitude",
    "named_by",
    "numeric_names",
    "require_space",
    "run_coordinate",
    "time_dim",
]
