import json
import pickle
import shutil
import tarfile
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray as xr

import gpurecon as gr
from gpurecon.files import describe, open_field

pv = pytest.importorskip("pyvista")
pytestmark = pytest.mark.usefixtures("here")
TIMES = np.arange(10) / 4


@pytest.fixture
def mesh():
    return pv.RectilinearGrid(np.arange(7.0) ** 1.5, np.arange(5.0), np.arange(2.0)).cast_to_unstructured_grid()


@pytest.fixture
def velocity(waves):
    return waves(10, 24, 3)


def collection(mesh, velocity, name="a", suffix=".vtu", times=TIMES):
    Path(name).mkdir()
    for number, values in enumerate(velocity):
        step = mesh.copy()
        step.cell_data["U"] = values
        step.save(f"{name}/s{number}{suffix}")
    lines = (f'<DataSet timestep="{time}" file="{name}/s{n}{suffix}"/>' for n, time in enumerate(times))
    Path(f"{name}.pvd").write_text(f'<VTKFile type="Collection"><Collection>{"".join(lines)}</Collection></VTKFile>')
    return f"{name}.pvd"


def legacy_folder(mesh, velocity):
    Path("a").mkdir()
    for time, values in zip(TIMES, velocity, strict=True):
        mesh.cell_data["U"] = values
        mesh.save(f"a/flow_{time:g}.vtk")
    return "a"


def stamped_folder(mesh, velocity):
    Path("a").mkdir()
    for number, values in enumerate(velocity):
        mesh.cell_data["U"], mesh.field_data["TimeValue"] = values, [TIMES[number]]
        mesh.save(f"a/flow_{20 - number}.vtu")
    return "a"


def blocks(mesh, velocity):
    """In two pieces, listed as foamToVTK lists them."""
    for number, values in enumerate(velocity):
        mesh.cell_data["U"] = values
        pv.MultiBlock([mesh.extract_cells(range(*ends)) for ends in ((10,), (10, 24))]).save(f"s{number}.vtm")
    files = [{"name": f"s{number}.vtm", "time": time} for number, time in enumerate(TIMES)]
    Path("s.vtm.series").write_text(json.dumps({"files": files}))
    return "."


def xdmf(mesh, velocity):
    def item(name, shape, kind="Float"):
        return f'<DataItem Format="HDF" NumberType="{kind}" Precision="8" Dimensions="{shape}">a.h5:/{name}</DataItem>'

    with h5py.File("a.h5", "w") as file:
        file["points"], file["cells"] = mesh.points, mesh.cell_connectivity.reshape(-1, 8)[:, [0, 1, 3, 2, 4, 5, 7, 6]]
        for number, values in enumerate(velocity):
            file[f"U{number}"] = values
    steps = "".join(
        f'<Grid Name="step{n}"><Time Value="{time}"/><Geometry GeometryType="XYZ">{item("points", "70 3")}</Geometry>'
        f'<Topology TopologyType="Hexahedron" NumberOfElements="24">{item("cells", "24 8", "Int")}</Topology>'
        f'<Attribute Name="U" AttributeType="Vector" Center="Cell">{item(f"U{n}", "24 3")}</Attribute></Grid>'
        for n, time in enumerate(TIMES)
    )
    grid = f'<Grid GridType="Collection" CollectionType="Temporal">{steps}</Grid>'
    # FEniCS and meshio write the mesh by itself first.
    grid = '<Grid Name="mesh">' + steps[steps.index("<Geometry") : steps.index("<Attribute")] + f"</Grid>{grid}"
    Path("a.xdmf").write_text(f'<?xml version="1.0"?><Xdmf Version="3.0"><Domain>{grid}</Domain></Xdmf>')
    return "a.xdmf"


def ensight(mesh, velocity):
    def column(values):
        return "".join(f"{value:12.5e}\n" for value in values.T.ravel())

    cells = mesh.cell_connectivity.reshape(-1, 8)[:, [0, 1, 3, 2, 4, 5, 7, 6]] + 1
    rows = "".join("".join(f"{node:10d}" for node in cell) + "\n" for cell in cells)
    head = f"a\nb\nnode id off\nelement id off\npart\n{1:10d}\nfluid\ncoordinates\n{70:10d}\n"
    Path("a.geo").write_text(f"{head}{column(mesh.points)}hexa8\n{24:10d}\n{rows}")
    for number, values in enumerate(velocity):
        Path(f"U{number:02}.vec").write_text(f"U\npart\n{1:10d}\nhexa8\n{column(values)}")
    Path("a.case").write_text(
        "FORMAT\ntype: ensight gold\nGEOMETRY\nmodel: a.geo\nVARIABLE\nvector per element: 1 U U**.vec\nTIME\n"
        "time set: 1\nnumber of steps: 10\nfilename start number: 0\nfilename increment: 1\ntime values:\n"
        + "".join(f"{time}\n" for time in TIMES)
    )
    return "a.case"


FORMATS = [collection, legacy_folder, stamped_folder, blocks, xdmf, ensight]


@pytest.mark.parametrize("write", FORMATS)
def test_every_format_gives_the_same_field(mesh, velocity, write):
    centres, volumes = mesh.cell_centers().points, mesh.compute_cell_sizes()["Volume"]
    field = pickle.loads(pickle.dumps(open_field(path := write(mesh, velocity))))
    assert list(field) == ["U_x", "U_y", "U_z"]
    np.testing.assert_allclose(field.to_dataarray().transpose("time", "cell", ...), velocity, rtol=1e-5)
    np.testing.assert_allclose(field.time, TIMES)
    np.testing.assert_allclose(np.c_[field.x, field.y, field.z], centres, rtol=1e-5)
    np.testing.assert_allclose(open_field(path, span=(0.5, 1))["U_y"][:, 3:9], velocity[2:5, 3:9, 1], rtol=1e-5)
    expected = gr.pod({name: field[name].values.T for name in field}, 3, weights=volumes, scale=False)
    np.testing.assert_allclose(gr.pod(path, 3).singular_values, expected.singular_values, rtol=1e-4)
    assert describe(path).variables[0].shape == (10, 24, 3)


@pytest.mark.parametrize("kept", [0, 0.7])
@pytest.mark.parametrize(
    ("write", "victim", "named"),
    [
        (collection, "a/s4.vtu", r"s4\.vtu"),
        (collection, "a.pvd", r"a\.pvd"),
        (legacy_folder, "a/flow_1.vtk", r"flow_1\.vtk"),
        (legacy_folder, "a/flow_0.vtk", r"flow_0\.vtk"),
        (blocks, "s4/s4_1.vtu", r"s4\.vtm"),
        (xdmf, "a.xdmf", r"a\.xdmf"),
        (xdmf, "a.h5", r"a\.xdmf"),
        (ensight, "a.geo", r"a\.case"),
        (ensight, "U04.vec", r"a\.case at time 1"),
    ],
)
def test_a_cut_off_file_is_named(mesh, velocity, write, victim, named, kept):
    path, data = write(mesh, velocity), Path(victim).read_bytes()
    Path(victim).write_bytes(data[: int(kept * len(data))])
    with pytest.raises((OSError, ValueError), match=named):
        open_field(path).load()


@pytest.mark.parametrize("change", ["moved", "refined", "renamed"])
def test_a_step_unlike_the_first_is_named_when_it_is_read(mesh, velocity, change):
    path = collection(mesh, velocity)
    other = {"moved": mesh.translate((0, 1e-3, 0)), "refined": mesh.triangulate(), "renamed": mesh}[change]
    other.cell_data["V" if change == "renamed" else "U"] = np.ones((other.n_cells, 3))
    other.save("a/s7.vtu")
    field = open_field(path)
    np.testing.assert_array_equal(field["U_x"][:7], velocity[:7, :, 0])
    with pytest.raises(ValueError, match=r"s7\.vtu (has other points or cells|lacks U)"):
        field.load()


def test_each_step_is_parsed_once(mesh, velocity, monkeypatch):
    path, paths, reader = collection(mesh, velocity), [], pv.get_reader
    monkeypatch.setattr(pv, "get_reader", lambda file: paths.append(file) or reader(file))
    field = open_field(path)
    gr.fit(field, 2).score(field)
    assert len(paths) == 10


def test_a_restart_joins(mesh, velocity):
    paths = [
        collection(mesh, velocity[part], name, times=TIMES[part])
        for name, part in (("a", slice(6)), ("b", slice(5, 10)))
    ]
    np.testing.assert_array_equal(open_field(paths)["U_z"], velocity[..., 2])


@pytest.mark.parametrize("kind", ["vti", "vts", "vtp", "vtu"])
def test_point_data_go_out_on_the_mesh_that_they_came_from(waves, kind):
    grid = pv.ImageData(dimensions=(6, 5, 1), spacing=(2, 1, 1))
    mesh = {"vti": grid, "vts": grid.cast_to_structured_grid(), "vtu": grid.cast_to_unstructured_grid()}.get(kind)
    mesh = mesh or pv.Plane(i_size=10, j_size=4, i_resolution=5, j_resolution=4).triangulate()
    mesh.clear_data()
    for number, values in enumerate(pressure := waves(12, 30)):
        mesh.point_data["p [Pa]"] = values
        mesh.save(f"p{number}.{kind}")
    field = open_field(".")
    assert (float(field["area"].sum()), field["p"].attrs["units"]) == (pytest.approx(40), "Pa")
    gr.reconstruct(field, 4, out="out.pvd")
    back = pv.get_reader("out.pvd").read()[0]
    assert (type(back), back.n_cells) == (type(mesh), mesh.n_cells)
    np.testing.assert_allclose(open_field("out.pvd")["p"], pressure, atol=1e-2)


def test_a_saved_model_writes_its_part_of_the_mesh(mesh, velocity):
    part = open_field(collection(mesh, velocity)).isel(cell=slice(4, None))
    gr.fit(part, 3).save("m.npz")
    readings = gr.load("m.npz").measure(part)
    shutil.rmtree("a")
    model = gr.load("m.npz")
    expected = model.predict(readings, return_std=True)
    xr.testing.assert_allclose(model.predict(readings, return_std=True, out="out.pvd")[1], expected[1])
    reader = pv.get_reader("out.pvd")
    reader.set_active_time_value(TIMES[3])
    back = reader.read()[0]
    np.testing.assert_array_equal(back.points, mesh.points)
    for name, values in zip(("U", "U_std"), expected, strict=True):
        np.testing.assert_allclose(back.cell_data[name][4:], values.isel(time=3).to_dataarray().T, rtol=1e-5)
        assert np.isnan(back.cell_data[name][:4]).all()
    model.export_sensors("s.vtp")
    np.testing.assert_allclose(pv.read("s.vtp").points, mesh.cell_centers().points[4 + model.sensors], rtol=1e-6)
    model.basis.export("modes.vtu")
    np.testing.assert_array_equal(pv.read("modes.vtu")["U_mode_2"][4:, 0], model.basis.modes["U_x"][1])


def test_a_series_replaces_only_its_own_steps(mesh, velocity):
    path = collection(mesh, velocity, "in_vtk")
    gr.reconstruct(path, 2, out="out.pvd")
    with pytest.raises(FileExistsError, match="overwrite"):
        gr.reconstruct(path, 2, out="out.pvd")
    gr.reconstruct(open_field(path, span=(0, 1.75)), 2, out="out.pvd", overwrite=True)
    assert len(list(Path("out_vtk").iterdir())) == 8
    for out in (path, "in.pvd"):
        with pytest.raises((ValueError, FileExistsError), match=r"the input|other things"):
            gr.reconstruct(path, 2, out=out, overwrite=True)
    with pytest.raises(ValueError, match="the input"):
        gr.reconstruct("out_vtk", 2, out="out.pvd", overwrite=True)


def test_a_grid_without_a_mesh_goes_out_as_a_structured_one(waves):
    dates = np.arange("2020-01-01", "2020-01-13", dtype="M8[D]")
    data = xr.DataArray(waves(12, 3, 4), {"time": dates, "lat": [0.0, 1, 2], "lon": [10.0, 11, 12, 13]}, name="sst")
    result = gr.reconstruct(data, 4, out="out.pvd")
    back = pv.get_reader("out.pvd").read()[0]
    assert (back.dimensions, back.points[5].tolist()) == ((4, 3, 1), [11, 1, 0])
    assert back.field_data["time_label"][0].startswith("2020-01-01")
    np.testing.assert_array_equal(back["sst"], result.field[0].values.ravel())
    with pytest.raises(ValueError, match="positions"):
        gr.reconstruct(data.values, 4, time_axis=0, out="bare.pvd")


def test_the_missing_extra_is_named(mesh, velocity, monkeypatch):
    from gpurecon.files.meshes.vtk import library

    path = collection(mesh, velocity)
    library.cache_clear()
    monkeypatch.setattr("gpurecon.checks.find_spec", lambda _: None)
    with pytest.raises(ImportError, match=r"gpurecon\[mesh\]"):
        open_field(path)


@pytest.fixture
def case(data_dir):
    with tarfile.open(data_dir / "formats/openfoam_cylinder.tar.xz") as archive:
        archive.extractall(filter="data")
    Path("cylinder/case.foam").unlink()
    return Path("cylinder")


def test_openfoam(case):
    before = sorted(case.rglob("*"))
    field = open_field(case, variables=["U", "cyl/p"])
    assert (dict(field.sizes), field["U_x"].units) == ({"time": 24, "cell": 3936, "cell_cyl": 82}, "m/s")
    assert float(field["area_cyl"].sum()) == pytest.approx(np.pi, rel=1e-3)
    assert open_field(case, variables=["p"], span=(0, None)).sizes["time"] == 25
    result = gr.reconstruct(field, 8, out="out.pvd")
    assert sorted(case.rglob("*")) == before
    reader = pv.OpenFOAMReader(case / "system/controlDict")
    reader.set_active_time_value(100)
    truth, back = reader.read(), pv.get_reader("out.pvd").read()
    np.testing.assert_allclose(back[0].cell_data["U"], truth["internalMesh"].cell_data["U"], atol=0.02)
    np.testing.assert_allclose(back[1].cell_data["p"], truth["boundary"]["cyl"].cell_data["p"], atol=0.02)
    assert result.model.summary.weighting.startswith("weighted by volume")


def test_a_decomposed_case(case):
    whole = open_field(case, variables=["p"]).load()
    (case / "processor0").mkdir()
    for folder in [*case.glob("1*"), case / "0"]:
        folder.rename(case / "processor0" / folder.name)
    shutil.copytree(case / "constant", case / "processor0/constant")
    np.testing.assert_array_equal(open_field(case, variables=["p"])["p"], whole["p"])


def test_a_probe_may_read_noise_across_a_flat_flow(case, rng):
    field = open_field(case, variables=["U"])
    model = gr.fit(field, 6, noise=0.01, existing={"x": [3.0], "y": [0.5]})
    readings = model.measure(field)
    noisy = readings.assign(U_z=readings["U_z"] + rng.normal(scale=0.01, size=(6, 24)))
    xr.testing.assert_allclose(model.predict(noisy), model.predict(readings), atol=1e-4)


@pytest.mark.parametrize("size", [0, 50_000, None])
def test_a_damaged_openfoam_step_is_named(case, size):
    file = case / "102/U"
    file.write_bytes(file.read_bytes()[:size]) if size is not None else file.unlink()
    with pytest.raises((OSError, ValueError), match="cylinder at time 102"):
        open_field(case, variables=["U"]).load()


def test_xdmf_functions_that_share_a_mesh(waves):
    """As FEniCSx writes them: the mesh once, and then a collection for each function."""
    plane, values = pv.Plane(i_resolution=5, j_resolution=4).triangulate(), {name: waves(6, 30) for name in "uv"}

    def item(array, kind="Float"):
        shape, text = " ".join(map(str, array.shape)), " ".join(map(str, array.ravel()))
        return f'<DataItem Format="XML" NumberType="{kind}" Dimensions="{shape}">{text}</DataItem>'

    include = """<xi:include xpointer="xpointer(/Xdmf/Domain/Grid[1]/*[self::Topology or self::Geometry])"/>"""
    grids = [
        f'<Grid Name="mesh"><Topology TopologyType="Triangle" NumberOfElements="40">{item(plane.regular_faces, "Int")}'
        f'</Topology><Geometry GeometryType="XYZ">{item(plane.points)}</Geometry></Grid>'
    ]
    for name, series in values.items():
        steps = (
            f'<Grid Name="{name}">{include}<Time Value="{time}"/><Attribute Name="{name}" Center="Node">{item(step)}'
            "</Attribute></Grid>"
            for time, step in enumerate(series)
        )
        grids.append(f'<Grid Name="{name}" GridType="Collection" CollectionType="Temporal">{"".join(steps)}</Grid>')
    head = '<Xdmf Version="3.0" xmlns:xi="http://www.w3.org/2001/XInclude">'
    Path("a.xdmf").write_text(f"{head}<Domain>{''.join(grids)}</Domain></Xdmf>")
    field = open_field("a.xdmf", variables=["u", "v"])
    np.testing.assert_allclose(field.to_dataarray(), list(values.values()), rtol=1e-6)


def test_legacy_text_that_is_cut_inside_a_number(mesh, velocity):
    mesh.cell_data["U"] = velocity[0]
    mesh.save("a.vtk", binary=False)
    text = Path("a.vtk").read_bytes().rstrip()
    Path("a.vtk").write_bytes(text)
    np.testing.assert_allclose(open_field("a.vtk")["U_z"][0], velocity[0, :, 2], rtol=1e-5)
    Path("a.vtk").write_bytes(text[:-60].rstrip())
    with pytest.raises(OSError, match=r"a\.vtk"):
        open_field("a.vtk")
