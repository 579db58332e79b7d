"""Pictures of sensors, fields, modes and errors. matplotlib is imported when the first one is drawn."""

from .charts import error_curve, spectrum, sweep_maps
from .maps import comparison, field, modes, sensors
from .report import report

__all__ = ["comparison", "error_curve", "field", "modes", "report", "sensors", "spectrum", "sweep_maps"]
