"""On a GPU a small call costs about as much as a large one, so each public call has a ceiling on its number."""

import numpy as np
import pytest

import gpurecon as gr
from tests.public_calls import CALLS, PAPER, ocean, with_land

# Kernel launches, reads to the host, and uploads: about a sixth above what is counted.
CEILINGS = {
    "the paper's job": (330, 160, 80),
    "the paper's job with land": (370, 170, 83),
    "the paper's job on a slice": (340, 160, 80),
    "the paper's job, time first": (370, 170, 83),
    "reconstruct": (7300, 940, 540),
    "fit": (5400, 230, 250),
    "fit with coords": (5300, 230, 250),
    "fit with history": (4800, 290, 1250),
    "prune for an output": (5500, 340, 400),
    "fit to a target": (16000, 2500, 2500),
    "fit in a basis": (1200, 81, 105),
    "fit with a matrix": (740, 62, 95),
    "pod": (73, 14, 5),
    "pod, randomized": (220, 25, 6),
    "fill_gaps": (5900, 104, 84),
    "sensor_curve": (6600, 440, 770),
    "sweep": (470, 220, 120),
    "measure": (6, 4, 5),
    "predict": (43, 8, 6),
    "predict with std": (51, 9, 8),
    "predict with std, sensors down": (120, 15, 23),
    "score": (71, 13, 6),
    "fill": (5600, 670, 670),
    "analyse": (970, 56, 103),
    "importance": (7, 8, 4),
    "save and load": (7, 14, 13),
    "eps2 with gaps": (290, 22, 29),
    "coherence": (6, 4, 4),
    "project": (9, 4, 4),
    "expand": (9, 2, 2),
    "library": (2, 5, 2),
    "place variance": (840, 52, 5),
    "place deim": (74, 51, 29),
    "place qr": (430, 50, 5),
    "place mcn": (1400, 170, 120),
    "place random": (4, 4, 5),
    "place kmeans": (82, 52, 8),
    "solve bayes": (92, 12, 17),
    "solve l2": (77, 11, 16),
    "solve lasso": (9300, 39, 7),
    "solve basis_pursuit": (5100, 17, 13),
    "solve omp": (320, 6, 7),
    "solve cosamp": (1300, 12, 7),
    "solve stlsq": (620, 6, 7),
}


@pytest.mark.parametrize("name", CALLS)
def test_calls_stay_few(simulator, cupy, name, tmp_path):
    call = CALLS[name](cupy.asarray, tmp_path)
    with simulator.recording() as record:
        call()
    counts = tuple(record.calls[kind] for kind in ("launch", "read", "upload"))
    assert all(np.less_equal(counts, CEILINGS[name])), (counts, record.names.most_common(5))


@pytest.mark.parametrize("options", [{}, {"weights": np.arange(6_000)}, {"center": False}, {"method": "randomized"}])
@pytest.mark.parametrize("dtype", ["f4", "f8", "c8"])
def test_time_first_data_are_read_along_their_memory(simulator, cupy, dtype, options):
    data = cupy.asarray(with_land().T.astype(dtype, order="C"))
    with simulator.recording() as record:
        result = gr.reconstruct(data, time_axis=0, **PAPER, **options)
        assert result.field.flags.c_contiguous
        assert result.rmse > 0
        result.model.basis.project(data)
    assert record.uncoalesced == []


def test_land_and_labels_send_the_device_little_beside_the_data(simulator, cupy):
    xarray = pytest.importorskip("xarray")
    values = np.tile(with_land()[:, :12].T, 20).reshape(12, 300, 400)
    coords = {"time": np.arange(12), "lat": np.linspace(-80, 80, 300), "lon": np.arange(400) * 0.9}
    with simulator.recording() as record:
        _ = gr.reconstruct(xarray.DataArray(values, coords), 6, placer="deim", solver="l2", xp=cupy).field
    # The weights, and a few masks.
    assert record.bytes["upload"] + record.bytes["read"] - 2 * values.nbytes < 18 * values[0].size


@pytest.mark.parametrize("view", [np.s_[:, :80], np.s_[::2, ::2], np.s_[:3, :]])
@pytest.mark.parametrize("dtype", ["f4", "c8"])
def test_no_pass_runs_on_one_thread_block(simulator, cupy, monkeypatch, view, dtype):
    monkeypatch.setattr(simulator, "LARGE", 2_500)
    values = (ocean().T if view[0].stop else ocean()).astype(dtype, order="C")
    found, expected = (gr.reconstruct(own[view], 2, placer="qr", time_axis=1) for own in (cupy.asarray(values), values))
    assert found.rmse == pytest.approx(expected.rmse, rel=1e-2)
