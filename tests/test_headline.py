"""The call that the library is for, on a GPU or its stand-in, against the same call on NumPy."""

import numpy as np
import pytest

import gpurecon as gr


@pytest.fixture(params=["synthetic ocean", "built-in wake", "wake", "ERSST"])
def field(request):
    if request.param == "synthetic ocean":
        return gr.datasets.synthetic_ocean(30_000, 365)
    if request.param == "built-in wake":
        return gr.datasets.cylinder_wake()["v"]
    folder = request.getfixturevalue("data_dir")
    if request.param == "wake":
        with np.load(folder / "cylinder_re100.npz") as wake:
            return np.vstack([wake["u"], wake["v"]])
    with pytest.importorskip("h5py").File(folder / "ersst_v5_monthly.nc") as file:
        return file["sst"][:].reshape(128, -1).T


@pytest.mark.parametrize("is_held_out", [False, True])
def test_the_error_is_numpys(cupy, field, is_held_out, request):
    X, test = np.split(field, [3 * field.shape[1] // 4], axis=1) if is_held_out else (field, None)
    result, expected = (gr.reconstruct(X, placer="deim", xp=xp, test=test) for xp in (cupy, np))
    print(f"\n{request.node.callspec.id}: RMSE {result.rmse:.6g} on {result.model.summary.device}", end="")
    print(f", {expected.rmse:.6g} on NumPy")
    assert isinstance(result.field, cupy.ndarray)
    truth = field if test is None else test
    assert np.sqrt(np.nanmean((result.field.get() - truth) ** 2, dtype=float)) == pytest.approx(expected.rmse, rel=0.01)
    assert result.rmse == pytest.approx(expected.rmse, rel=0.01)
