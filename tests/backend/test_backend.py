import time
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpurecon as gr
from gpurecon.backend import HOST, Axis, Backend, Matrix, Runner, Table, backend_of, cuda, resolve, to_host
from gpurecon.backend.threads import map_in_order


def test_xp_by_module_name_or_data(put):
    backend = backend_of(data := put(np.ones(3)))
    assert resolve(None, data) == resolve(backend.xp, data) == backend
    assert resolve("numpy", data) == resolve(np) == HOST
    assert resolve("auto").is_gpu == (cuda.fault() is None)


@pytest.mark.parametrize("view", [np.s_[:, :], np.s_[::-1, ::2]])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["f4", "c16"])
def test_large_copies_both_ways(put, rng, order, dtype, view):
    values = np.asarray(rng.random((70_001, 131), "f4"), dtype, order=order)
    backend = backend_of(put(values[0]))
    np.testing.assert_array_equal(to_host(backend.asarray(values[view])), values[view])
    np.testing.assert_array_equal(to_host(backend.asarray(values)[view]), values[view])


@given(st.lists(st.integers(1, 5), min_size=2, max_size=4), st.data())
def test_tables_read_and_write_any_run_of_points(shape, data):
    values = np.arange(np.prod(shape), dtype=float).reshape(shape)
    axis = data.draw(st.integers(0, len(shape) - 1))
    flat = np.moveaxis(values, axis, -1).reshape(-1, shape[axis])
    start = data.draw(st.integers(0, len(flat) - 1))
    points = slice(start, data.draw(st.integers(start + 1, len(flat))))
    table = Table(np.array(values, order="F"), axis)
    np.testing.assert_array_equal(table.read(points, slice(None)), flat[points])
    table.write(points, -flat[points])
    np.testing.assert_array_equal(table.read_rows(np.arange(len(flat))[points], slice(None)), -flat[points])
    assert np.abs(table.array).sum() == values.sum()


@pytest.mark.parametrize("over_time", [False, True])
def test_passes_over_variables_runs_and_kept_parts(put, rng, over_time):
    values, rows, columns = rng.normal(size=(50, 20)), np.flatnonzero(rng.random(50) < 0.6), np.arange(2, 17)
    tables = [[Table(put(run), 1) for run in np.split(part, [8], axis=1)] for part in np.split(values, [30])]
    matrix = Matrix.of(tables, values.dtype)
    matrix = Matrix(matrix.tables, matrix.dtype, matrix.rows.keep(rows), matrix.columns.keep(columns))
    here, kept = replace(Runner.beside(put(values)), budget=8000), values[np.ix_(rows, columns)]

    def kernel(block):
        return block if over_time else block.mT, here.home.xp.sum(block)

    joined, total = here.run(kernel, matrix, combine=["join", "sum"], over_time=over_time)
    np.testing.assert_array_equal(to_host(joined), kept if over_time else kept.T)
    assert float(total) == pytest.approx(kept.sum())
    np.testing.assert_array_equal(to_host(here.gather(matrix, np.array([9, 0, 20, 9]))), kept[[9, 0, 20, 9]])


def test_spans_cover_what_is_kept_once():
    axis = Axis((0, 40, 100), np.array([1, 2, 39, 40, 98]))
    assert [index for span in axis.spans(2) for index in range(span.start, span.stop)] == list(range(5))


def test_data_cross_to_the_device_once(put, monkeypatch):
    X, sizes, asarray = gr.datasets.synthetic_ocean(20_000, 60), [], Backend.asarray
    xp = backend_of(put(X[0])).xp

    def counted(self, values, dtype=None):
        sizes.append(values.size if isinstance(values, np.ndarray) and not self.is_host else 0)
        return asarray(self, values, dtype)

    monkeypatch.setattr(Backend, "asarray", counted)
    result = gr.reconstruct(X, 10, placer="deim", xp=xp)
    assert result.rmse > 0
    assert sum(sizes) < 1.1 * X.size


def test_progress(capsys):
    X, steps = gr.datasets.synthetic_ocean(500, 30), []
    gr.fit(X, 5, progress=lambda *step: steps.append(step))
    assert ("reading the data", 1, 1) in steps
    gr.fit(X, 5)
    assert not capsys.readouterr().err
    gr.fit(X, 5, progress=True)
    assert "reading the data: 100%" in capsys.readouterr().err


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_threads_do_each_task_once_and_keep_the_order(threads):
    done = []

    def work(number):
        time.sleep(0.002 * (number % 3))
        done.append(number)
        return -number

    assert list(map_in_order(work, range(40), threads)) == [-number for number in range(40)]
    assert sorted(done) == list(range(40))
    with pytest.raises(ZeroDivisionError):
        list(map_in_order(lambda number: 1 / (number - 20), range(40), threads))
