"""`gpurecon reconstruct`."""

from pathlib import Path
from typing import Annotated, Any

from ...api import reconstruct as api
from ...fields.output import SUFFIXES
from ..options import Data, Force, Machine, Method, QuestionOptions, Site, SolverOptions, TestData, option
from ..outcome import Outcome, of_files, of_model, of_score
from ..writing import check_file


def reconstruct(
    *,
    out: Annotated[Path | None, option("FILE", "Write the rebuilt snapshots to this .nc, .npy or .pvd file.")] = None,
    data: Data,
    held_out: TestData,
    how: Method,
    of_solver: SolverOptions,
    basis: Annotated[str | None, option("NAME", "dct, fourier or wavelet, in place of POD modes.")] = None,
    question: QuestionOptions,
    site: Site,
    machine: Machine,
    force: Force = False,
) -> Outcome:
    """Place sensors and rebuild snapshots from them in one go.

    It rebuilds the snapshots of --test or --hold-out, or else those that it learnt from.
    """
    from .. import asking, fitting, reading

    keywords: dict[str, Any] = fitting.method_keywords(how, of_solver) | machine.keywords | data.keywords
    keywords["basis"] = basis
    paths = reading.paths_of(data.files, held_out.test)
    if out is not None:
        check_file(out, SUFFIXES, force, [*paths, *fitting.site_paths(site), *asking.question_paths(question)])
        keywords |= {"out": out, "overwrite": force}
    fields = reading.open_fields(data)
    keywords |= asking.question_keywords(question, site, data, fields)
    with reading.computing(data, *reading.split(data, fields, held_out)) as (training, test):
        result = api.reconstruct(training, test=test, **keywords)
        title = "On held-out snapshots" if result.is_held_out else "On the training snapshots, which flatter it"
        outcome = of_score(result.model, result.score, title) + of_model(result.model)
        sensors = result.model.sensor_table().to_dict("records")
    return (
        outcome + Outcome({"is_held_out": result.is_held_out, "sensors": sensors}, []) + of_files([out] if out else [])
    )
