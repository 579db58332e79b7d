"""`gpurecon score`."""

from ...model.summary import numbers
from ..options import Data, Machine, ModelFile
from ..outcome import Outcome, by_variable, of_device, of_score


def score(model: ModelFile, data: Data, machine: Machine) -> Outcome:
    """Rebuild known fields with a model, and give the error.

    The variables, the region and the other options for reading are by default those that the model was placed with.
    """
    from .. import reading

    fitted = reading.open_model(model, machine)
    data = reading.like_training(data, fitted)
    fields = reading.open_fields(data)
    with reading.computing(data, fields.inside) as (snapshots,):
        result = fitted.score(snapshots)
    count = fields.inside.sizes[fields.time]
    expected = Outcome(
        {"n_snapshots": count, "expected_rmse": by_variable(fitted, fitted.expected_rmse)},
        [f"The model expects {numbers(fitted.expected_rmse)} on unseen data, and less on those it learnt from"],
    )
    return (
        of_score(fitted, result, f"On {count:,} snapshot{'s' * (count != 1)}")
        + expected
        + of_device(machine, data.scheduler)
    )
