"""Repeat the paper's study on the cylinder wake and on a field of your own, such as sea surface temperature."""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path

from matplotlib.figure import Figure

import gpurecon as gr
from bench.paper import pictures, tables
from bench.paper.study import Study
from gpurecon.files import open_field


def wake_studies(xp: str) -> tuple[Study, Study]:
    """The wake with sensors that read both u and v, and with sensors that read one of the two."""
    wake = gr.datasets.cylinder_wake(labelled=True)
    stacked = wake.to_dataarray("component").drop_vars("component").to_dataset(name="velocity")
    return Study("wake", wake, xp), Study("wake, one component", stacked, xp)


def figures(wake: Study | None, studies: Sequence[Study]) -> Iterator[tuple[str, Figure]]:
    for joint in (pictures.spectra, pictures.convergence, pictures.many_sensors):
        yield joint.__name__, joint(studies)
    for study in studies:
        for own in (pictures.modes, pictures.sensors, pictures.coefficients, pictures.error_maps, pictures.marginal):
            yield f"{study.name}_{own.__name__}", own(study)
    if wake is not None:
        yield "wake_l1_against_l2", pictures.l1_against_l2(wake)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.paper", description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="files or folders of the field; none for the wake alone")
    parser.add_argument("--variable", action="append", default=[], help="the field's name, if the files hold several")
    parser.add_argument("--time-dim", help="the dimension of time, if the files do not say")
    parser.add_argument("--no-wake", action="store_true", help="study the field alone")
    parser.add_argument("--output", type=Path, default=Path("paper"), help="the folder for the pictures and tables.md")
    parser.add_argument("--xp", default="auto", help="numpy, cupy or auto (default)")
    options = parser.parse_args(arguments)
    if options.no_wake and not options.files:
        parser.error("with --no-wake, name the files of a field")
    try:
        fields = []
        if options.files:
            data = open_field(options.files, variables=options.variable, time_axis=options.time_dim)
            fields = [Study("field", data.load(), options.xp)]
        wake, single = (None, None) if options.no_wake else wake_studies(options.xp)
        studies, compared = ([study for study in (*own, *fields) if study] for own in ([wake], [wake, single]))
        parts = [tables.dimensions(studies), *([tables.l1_against_l2(wake), tables.table_3(wake)] if wake else [])]
        parts += [tables.design_points(compared), tables.ranking(compared)]
        parts += [*map(tables.held_out, fields), tables.many_sensors(studies)]
        options.output.mkdir(parents=True, exist_ok=True)
    except (ValueError, OSError) as error:
        parser.error(str(error))
    print(text := "\n".join(parts))
    (options.output / "tables.md").write_text(text, encoding="utf-8")
    for name, figure in figures(wake, studies):
        figure.savefig(options.output / f"{name}.png", dpi=80)
    print(f"The pictures and tables.md are in {options.output}")


if __name__ == "__main__":
    main()
