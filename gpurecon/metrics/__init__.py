"""The measures of the paper's study, for one basis or model. `sweep` gives them for many at once."""

from .errors import eps1, eps2, k95, k99, mse, projection_mse
from .sensing import coherence, condition_number

__all__ = ["coherence", "condition_number", "eps1", "eps2", "k95", "k99", "mse", "projection_mse"]
