"""`gpurecon place` and `gpurecon prune`."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated, Any

from ...api.fit import fit
from ...files.sources import TABLES, find_sources
from ..options import Data, Force, Machine, Method, QuestionOptions, Site, SolverOptions, listed, option
from ..outcome import Outcome, of_files
from ..writing import check_folder, staged

Folder = Annotated[Path, option("DIR", "The folder to write to.")]


def place(
    out: Folder,
    data: Data,
    how: Method,
    of_solver: SolverOptions,
    question: QuestionOptions,
    site: Site,
    machine: Machine,
    force: Force = False,
) -> Outcome:
    """Choose where sensors go, and write a model and a report.

    DIR gets model.npz, sensors.csv, readings_template.csv and report.html; sensors.geojson for geographic data, and
    sensors.vtp for a mesh.
    """
    return _planned(out, data, how, of_solver, question, site, machine, force)


def prune(
    out: Folder,
    data: Data,
    how: Method,
    of_solver: SolverOptions,
    question: QuestionOptions,
    site: Site,
    machine: Machine,
    keep: Annotated[list[str] | None, option("NAME,...", "The stations that must stay.")] = None,
    force: Force = False,
) -> Outcome:
    """Choose which stations of an installed network can go.

    --candidates lists the network, and --sensors or --target-rmse says how much of it stays. DIR gets the files of
    place. In sensors.csv each station is kept or removed, with the error after each removal.
    """
    if question.candidates is None:
        question, site = replace(question, candidates=site.existing), replace(site, existing=None)
    if question.candidates is None or (how.sensors is None and how.target_rmse is None):
        raise ValueError("prune needs the network as --candidates CSV, and either --sensors N or --target-rmse ERROR")
    if keep and site.existing:
        raise ValueError("name the stations that must stay with either --keep or --existing")
    return _planned(out, data, how, of_solver, question, site, machine, force, listed(keep))


def _planned(
    out: Path,
    data: Data,
    how: Method,
    of_solver: SolverOptions,
    question: QuestionOptions,
    site: Site,
    machine: Machine,
    force: bool,
    keep: list[str] | None = None,
) -> Outcome:
    """With `keep`, the candidates are installed, and those of these names stay."""
    from .. import asking, fitting, plan, reading

    keywords = fitting.method_keywords(how, of_solver) | machine.keywords | data.keywords
    named = [name for name in listed(data.coords) if name.lower().endswith(TABLES)]
    named += [*fitting.site_paths(site), *asking.question_paths(question)]
    check_folder(out, plan.NAMES, force, [*reading.paths_of(data.files), *named])
    plan.refuse_filled_template(out)
    fields = reading.open_fields(data)
    keywords |= asking.question_keywords(question, site, data, fields)
    if keep is not None:
        keywords |= {"candidates": keywords["candidates"] | {"installed": True}} | ({"existing": keep} if keep else {})
    inside = fields.inside if data.scheduler else reading.read_once(fields.inside, keywords["memory"])
    with reading.computing(data, inside) as (snapshots,):
        model = fit(snapshots, **keywords)
        title = f"{model.observation.size} sensors for {', '.join(map(str, fields.inside))}"
        others = asdict(how) | of_solver | asdict(question) | asdict(site) | {"keep": keep or None}
        with staged(out, force) as (stage, written):
            outcome = plan.write_plan(stage, model, snapshots, keywords, title, _settings(data, others, named))
    for path in {out / plan.GEOJSON, out / plan.VTP} - set(written):
        # It would show the sensors of the result that was replaced.
        path.unlink(missing_ok=True)
    return outcome + of_files(written)


def _settings(data: Data, others: dict[str, Any], named: list[str]) -> dict[str, str]:
    """The options as typed. A page may be passed on, so the data and the `named` files lose their folders."""
    paths = [source.path.resolve() if source.path.is_dir() else source.path for source in find_sources(data.files)]
    names = paths[0].name if len(paths) == 1 else f"{len(paths)} files, {paths[0].name} to {paths[-1].name}"
    given = asdict(data) | others | {"files": None, "scheduler": None}
    return {"data": names} | {
        f"--{name.replace('_', '-')}": _without_folders(value, named)
        for name, value in given.items()
        if value is not None and value is not False
    }


def _without_folders(value: Any, paths: list[str]) -> str:
    text = ",".join(value) if isinstance(value, list) else str(value)
    for path in sorted(paths, key=len, reverse=True):
        text = text.replace(path, Path(path).name or path)
    return text
