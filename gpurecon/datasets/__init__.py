"""Fields to try the library on; neither needs a network."""

from .ocean import synthetic_ocean
from .wake import cylinder_wake, cylinder_wake_coords

__all__ = ["cylinder_wake", "cylinder_wake_coords", "synthetic_ocean"]
