"""Every public call and command beside its fastest peer, over shapes, types and spectra."""

from bench.survey import asking, commands, learning, pictures, placing, solving, using
from bench.survey.case import CALLS

__all__ = ["CALLS", "asking", "commands", "learning", "pictures", "placing", "solving", "using"]
