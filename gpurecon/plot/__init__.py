"""Pictures of sensors, fields, modes and errors. matplotlib is imported when the first one is drawn."""

from ..report.sections import report
from .charts import error_curve, spectrum, sweep_maps
from .maps import comparison, field, modes, sensors

__all__ = ["comparison", "error_curve", "field", "modes", "report", "sensors", "spectrum", "sweep_maps"]
