"""The paper's figures. Maps and spectra are those of `gpurecon.plot`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import gpurecon as gr
from bench.paper.study import MARGINAL, PLACERS, Study
from gpurecon import plot
from gpurecon.plot.style import LINES

_MAP, _CHART = (5.6, 2.8), (4.2, 3.1)


def spectra(studies: Sequence[Study]) -> Figure:
    figure, axes = _panels(1, len(studies), (5.2, 3.4))
    for study, ax in zip(studies, axes.flat, strict=True):
        plot.spectrum(study.basis, ax=ax).set_title(study.name)
    return figure


def convergence(studies: Sequence[Study]) -> Figure:
    """eps2 against P*, for a few K*."""
    figure, axes = _panels(1, 2, (5.2, 3.6), sharey=True)
    for placer, ax in zip(("deim", "qr"), axes.flat, strict=True):
        for study, dashes in zip(studies, ("--", "-"), strict=False):
            for k_star, colour in zip((1, 3, 5), LINES, strict=False):
                errors = study.training.eps2[study.cell(placer, k_star, 1)[:2]]
                label = f"{study.name}, K* = {study.n_modes(k_star) / study.k95:.2g}"
                ax.plot(study.training.n_sensors / study.k95, errors, dashes, color=colour, label=label)
        ax.set(title=placer, xlabel="P*", ylabel="eps2", yscale="log")
        ax.grid(alpha=0.25)
    return _with_legend(figure)


def modes(study: Study) -> Figure:
    count = min(3, study.basis.n_modes)
    figure, axes = _panels(count, 2, (5.6, 2.5))
    plot.modes(study.basis, ax=axes[:, 0])
    for number, ax in enumerate(axes[:, 1]):
        ax.plot(study.coefficients[number], color=LINES[0])
        ax.set(xlabel="snapshot", ylabel=f"coefficient {number + 1}")
    return figure


def sensors(study: Study) -> Figure:
    figure, axes = _panels(2, 2, _MAP)
    for (placer, result), ax in zip(study.crowded.items(), axes.flat, strict=True):
        plot.sensors(result, ax=ax).set_title(f"{placer}: {len(result.sensors)} sensors")
    return figure


def coefficients(study: Study) -> Figure:
    figure, axes = _panels(1, len(study.examples), _CHART)
    for results, ax in zip(study.examples.values(), axes.flat, strict=True):
        _against_truth(study, results, ax)
        ax.set_title(f"K = {results['deim'].model.summary.n_modes}, P = {len(results['deim'].sensors)}")
    return _with_legend(figure)


def l1_against_l2(study: Study) -> Figure:
    figure, axes = _panels(1, 1, (6.0, 3.4))
    _against_truth(study, study.l2_and_l1, axes[0, 0])
    return _with_legend(figure)


def error_maps(study: Study) -> Figure:
    figure, axes = _panels(3, len(PLACERS), (3.7, 2.7))
    rows = ((study.training, "eps1"), (study.training, "eps2"), (study.held_out, "eps2"))
    for (sweep, metric), row in zip(rows, axes, strict=True):
        for ax in plot.sweep_maps(sweep, metric, ax=row):
            ax.set_title(f"{ax.get_title()}: {metric}, {'held out' if sweep.is_held_out else 'training'}")
            ax.child_axes[0].set_ylabel("")
    return figure


def marginal(study: Study) -> Figure:
    """The error in one snapshot of the first variable, on one scale, with the sensors."""
    figure, axes = _panels(2, 2, _MAP)
    results = study.examples[MARGINAL]
    moment = {study.time_dim: study.snapshot}
    truth, name = study.data.isel(moment), next(iter(study.data.data_vars))
    errors = [(own.model.predict(own.model.measure(truth), check=False) - truth) for own in results.values()]
    reach = np.nanquantile([abs(error[name]) for error in errors], 0.995)
    for (placer, result), error, ax in zip(results.items(), errors, axes.flat, strict=True):
        plot.sensors(result, error, cmap="RdBu_r", vmin=-reach, vmax=reach, ax=ax).set_title(f"{placer}: error")
    return figure


def many_sensors(studies: Sequence[Study]) -> Figure:
    figure, axes = _panels(1, len(studies), (5.2, 3.4))
    for study, ax in zip(studies, axes.flat, strict=True):
        sweep = study.oversampled
        for placer, errors, colour in zip(PLACERS, sweep.eps2[:, 0], LINES, strict=False):
            ax.plot(sweep.n_sensors, errors, "o-", markersize=3, color=colour, label=placer)
        # The peak near P = K would flatten the rest.
        ax.set(ylim=(1, 2 * np.nanmax(sweep.eps2[:, 0, -1], initial=1)), xlabel="sensors, P", ylabel="eps2")
        ax.set_title(f"{study.name}, K = {sweep.n_modes[0]}")
        ax.grid(alpha=0.25)
    return _with_legend(figure)


def _against_truth(study: Study, results: Mapping[str, gr.Reconstruction], ax: Any) -> None:
    most = max(result.coefficients.shape[0] for result in results.values())
    truth = study.coefficients[:most, study.snapshot]
    ax.bar(np.arange(1, most + 1), truth, color="#d6d6d6", label="true")
    for (name, result), colour, marker in zip(results.items(), LINES, "o+xs", strict=False):
        values = gr.to_numpy(result.coefficients)[:, study.snapshot]
        ax.plot(np.arange(1, len(values) + 1), values, marker, color=colour, fillstyle="none", label=name)
    # Logarithmic in both signs, or the small coefficients would not show.
    ax.set_yscale("symlog", linthresh=10 ** np.ceil(np.log10(np.median(np.abs(truth)))))
    ax.set(xlabel="mode", ylabel="coefficient")
    ax.xaxis.get_major_locator().set_params(integer=True)


def _with_legend(figure: Figure) -> Figure:
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure


def _panels(rows: int, columns: int, size: tuple[float, float], **options: Any) -> tuple[Figure, Any]:
    figure = Figure(figsize=(columns * size[0], rows * size[1]), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options)
