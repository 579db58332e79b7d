"""Sensor placement as scikit-learn estimators, with samples in rows."""

from ..checks import require_extra

require_extra("sklearn", "gpurecon.sklearn", "sklearn")

from .classifier import SensorClassifier  # noqa: E402
from .selector import SensorSelector  # noqa: E402

__all__ = ["SensorClassifier", "SensorSelector"]
