import errno
import os
import subprocess
import sys

import pytest

from gpurecon.files.atomic import atomic


def write(path, text="new", **options):
    with atomic(path, **options) as temporary:
        assert temporary.suffix == path.suffix
        temporary.write_text(text)


def test_result_has_ordinary_permissions(tmp_path):
    write(tmp_path / "a.nc", overwrite=False)
    (tmp_path / "b").write_text("")
    assert sorted(os.listdir(tmp_path)) == ["a.nc", "b"]
    assert (tmp_path / "a.nc").stat().st_mode == (tmp_path / "b").stat().st_mode


def test_earlier_result_needs_overwrite(tmp_path):
    path = tmp_path / "a.nc"
    write(path, "old", overwrite=False)
    with pytest.raises(FileExistsError, match="overwrite=True"):
        write(path, overwrite=False)
    assert path.read_text() == "old"
    write(path, overwrite=True)
    assert path.read_text() == "new"


@pytest.mark.parametrize(
    ("error", "raised", "message"),
    [
        (KeyboardInterrupt(), KeyboardInterrupt, None),
        (OSError(errno.ENOSPC, "No space left on device"), OSError, r"a\.nc: No space"),
        (RuntimeError("NetCDF: HDF error"), OSError, r"a\.nc .*free"),
        (OSError(errno.EIO, "I/O error", "input.nc"), OSError, r"input\.nc"),
    ],
)
def test_failure_leaves_only_the_earlier_result(tmp_path, error, raised, message):
    path = tmp_path / "a.nc"
    path.write_text("old")
    with pytest.raises(raised, match=message), atomic(path, overwrite=True) as temporary:  # noqa: PT012
        temporary.write_text("half")
        raise error
    assert os.listdir(tmp_path) == ["a.nc"]
    assert path.read_text() == "old"


@pytest.mark.parametrize("target", ["data/in.nc", "hard.nc", "soft.nc", "data"])
@pytest.mark.parametrize("source", ["data/in.nc", "soft.nc"])
def test_input_is_never_overwritten(tmp_path, target, source):
    (tmp_path / "data").mkdir()
    (data := tmp_path / "data/in.nc").write_text("data")
    (tmp_path / "hard.nc").hardlink_to(data)
    (tmp_path / "soft.nc").symlink_to(data)
    with pytest.raises(ValueError, match="overwrite the input"):
        write(tmp_path / target, overwrite=True, inputs=[tmp_path / source])
    assert data.read_text() == "data"


def test_folder_replaces_folder_but_a_file_does_not(tmp_path):
    for name in ("first", "second"):
        with atomic(tmp_path / "out.zarr", overwrite=True) as temporary:
            (temporary / name).mkdir(parents=True)
    with pytest.raises(OSError, match=r"Cannot write .*out\.zarr"):
        write(tmp_path / "out.zarr", overwrite=True)
    assert [path.name for path in tmp_path.rglob("*")] == ["out.zarr", "second"]


def test_package_imports_no_optional_library():
    code = "import sys, gpurecon.files.atomic, gpurecon.roles; print({'xarray', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
