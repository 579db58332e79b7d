"""Sensor placement and field reconstruction with POD bases, on NumPy and CuPy."""

from importlib import import_module
from types import ModuleType

from . import bases, datasets, metrics, plot
from .api.fill_gaps import fill_gaps
from .api.fit import fit
from .api.load import load
from .api.place import place
from .api.pod import pod
from .api.reconstruct import reconstruct
from .api.solve import solve
from .api.to_numpy import to_numpy
from .model.analysis import Analysis
from .model.basis import Basis
from .model.check import Check
from .model.model import Model
from .model.results import Filled, Reconstruction
from .model.scoring import Score
from .model.tracker import Tracker
from .studies.curve import SensorCurve, sensor_curve
from .studies.sweep import sweep
from .studies.sweep_result import Sweep

__all__ = [
    "Analysis",
    "Basis",
    "Check",
    "Filled",
    "Model",
    "Reconstruction",
    "Score",
    "SensorCurve",
    "Sweep",
    "Tracker",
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


def __getattr__(name: str) -> ModuleType:
    """`gpurecon.sklearn` is imported on first use, and is not in `__all__`, as scikit-learn is optional."""
    if name != "sklearn":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module(".sklearn", __name__)
