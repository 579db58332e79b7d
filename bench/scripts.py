"""What a user would write in place of each command: `python -m bench.scripts COMMAND ARGUMENTS`."""

import sys

import numpy as np
import xarray


def _read(path):
    data = xarray.load_dataarray(path)
    return data, data.values.reshape(len(data), -1).T


def _write(data, values, path):
    data.copy(data=values.T.reshape(data.shape)).to_netcdf(path)


def _estimate(model, readings):
    modes, mean, sensors = (model[name] for name in ("modes", "mean", "sensors"))
    field = np.linalg.lstsq(modes[sensors], readings - mean[sensors])[0].T @ modes.T
    field += mean.T
    return field


def info(path):
    print(xarray.open_dataset(path))


def place(path, count, stem):
    from matplotlib.figure import Figure

    from bench import peers

    data, X = _read(path)
    model = peers.pysensors_fit(X, int(count))
    np.savez(stem, modes=model.basis_matrix_, sensors=(sensors := model.get_selected_sensors()))
    rows, columns = np.unravel_index(sensors, data.shape[1:])
    np.savetxt(f"{stem}.csv", np.transpose([rows, columns]))
    ax = Figure().subplots()
    ax.imshow(data.mean("time"))
    ax.scatter(columns, rows)
    ax.figure.savefig(f"{stem}.png")


def predict(path, table, out):
    import pandas

    model, readings = dict(np.load(path)), pandas.read_csv(table, index_col=0)
    field = _estimate(model, readings.to_numpy("f4").T).reshape(-1, *model["bars"].shape)
    fields = {"sst": field, "sst_std": np.broadcast_to(model["bars"], field.shape)}
    xarray.Dataset({name: (("time", "y", "x"), values) for name, values in fields.items()}).to_netcdf(out)


def prune(path, table, out):
    import pandas

    from bench import plain

    (data, X), sites = _read(path), pandas.read_csv(table).astype(int)
    np.savez(out, plain.pruned(X, np.ravel_multi_index((sites["y"], sites["x"]), data.shape[1:]), 10))


def analyse(path, table, out):
    import pandas

    from bench import plain

    model, reports = dict(np.load(path)), pandas.read_csv(table)
    shape, mean = model["bars"].shape, model["mean"][:, 0]
    at = np.ravel_multi_index((reports["y"], reports["x"]), shape)
    found = plain.kriged(
        model["modes"], mean, np.linspace(0, 1, len(mean), dtype="f4"), at, reports["value"].values, 0.3
    )
    xarray.Dataset({name: (("y", "x"), one.reshape(shape)) for name, one in zip("mv", found, strict=True)}).to_netcdf(
        out
    )


def score(path, data):
    model, (_, X) = dict(np.load(path)), _read(data)
    print(np.linalg.norm(_estimate(model, X[model["sensors"]]) - X.T) / X.size**0.5)


def reconstruct(path, count, out):
    from bench import plain

    data, X = _read(path)
    field = plain.job(X, int(count))
    print(np.linalg.norm(field - X) / X.size**0.5)
    _write(data, field, out)


def fill(path, out):
    from bench import plain

    data, X = _read(path)
    _write(data, plain.filled(X), out)


def sweep(path, counts):
    from bench import plain

    print(plain.sweep(_read(path)[1], [2, 4], [int(count) for count in counts.split(",")]))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
