"""Maps, drawn to a PNG in memory, beside the same panels in bare matplotlib."""

import io

import numpy as np
from matplotlib.figure import Figure

import gpurecon as gr
from bench.survey.case import call


def _rendered(count, draw):
    figure = Figure((7, 3.5 * count))
    draw(figure.subplots(count, squeeze=False)[:, 0])
    figure.savefig(io.BytesIO(), format="png")


def _bare(frames, sensors=None):
    def draw(axes):
        for ax, frame in zip(axes, frames, strict=True):
            ax.figure.colorbar(ax.imshow(frame, origin="lower"))
            ax.set(title="Title", xlabel="x", ylabel="y")
        if sensors is not None:
            axes[-1].scatter(*np.unravel_index(sensors, frames[0].shape)[::-1])

    return {"matplotlib": lambda: _rendered(len(frames), draw)}


def _fitted(case):
    data = case.on_grid(case.X[:, :50])
    return data, gr.fit(data, min(case.count, 20), placer="deim")


@call("plot.sensors")
def _sensors(case):
    data, model = _fitted(case)
    return lambda: _rendered(1, lambda ax: gr.plot.sensors(model, ax=ax)), _bare(data.values[:1], model.sensors)


@call("plot.modes")
def _modes(case):
    data, model = _fitted(case)
    return lambda: _rendered(4, lambda ax: gr.plot.modes(model, ax=ax)), _bare(data.values[:4])


@call("plot.comparison")
def _comparison(case):
    data, model = _fitted(case)
    rivals = _bare(data.values[:3], model.sensors)
    return lambda: _rendered(3, lambda ax: gr.plot.comparison(model, data, ax=ax)), rivals
