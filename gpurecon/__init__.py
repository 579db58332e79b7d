"""Sensor placement and field reconstruction with POD bases, on NumPy and CuPy."""

from . import bases, datasets, metrics, plot
from .model.basis import Basis, pod
from .model.filling import Filled, fill_gaps
from .model.fitting import fit
from .model.host import to_numpy
from .model.model import Model
from .model.placing import place
from .model.reconstruction import Reconstruction, reconstruct
from .model.scoring import Score
from .model.solving import solve
from .model.storage import load
from .studies.curve import SensorCurve, sensor_curve
from .studies.sweep import sweep
from .studies.sweep_result import Sweep

__all__ = [
    "Basis",
    "Filled",
    "Model",
    "Reconstruction",
    "Score",
    "SensorCurve",
    "Sweep",
    "bases",
    "datasets",
    "fill_gaps",
    "fit",
    "load",
    "metrics",
    "place",
    "plot",
    "pod",
    "reconstruct",
    "sensor_curve",
    "solve",
    "sweep",
    "to_numpy",
]
