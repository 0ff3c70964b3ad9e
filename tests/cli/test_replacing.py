"""Outputs among other files, and on other systems."""

import os
import sys
import warnings
from pathlib import Path

import pytest
import xarray as xr

pytestmark = pytest.mark.quick

rasterio = pytest.importorskip("rasterio")


def test_gdal_shows_the_new_surface_when_zoomed_out(command):
    command("grid t.csv -o g.tif --spacing 1")
    with rasterio.Env(TIFF_USE_OVR=True), rasterio.open("g.tif", "r+") as raster:
        raster.build_overviews([2])
    with rasterio.open("g.tif") as raster:
        raster.stats()
    assert Path("g.tif.ovr").exists() and Path("g.tif.aux.xml").exists()
    Path("t.csv").write_text("x,y,height\n0,0,101\n4,0,105\n0,3,102\n")
    command("grid t.csv -o g.tif --spacing 1")
    with rasterio.open("g.tif") as raster:
        assert raster.read(1, out_shape=(2, 2)).min() >= 101 and raster.files == ["g.tif"]


@pytest.mark.parametrize(
    ("name", "stale", "others"),
    [
        (
            "g.tif",
            "g.tif.OVR g.tif.msk g.tif.msk.ovr g.tif.ovr.aux.xml g.tfw g.wld",
            "g.tif.bak g.tiff.ovr g2.tif.ovr G.tfw.txt g.aux g.prj g.pgw",
        ),
        ("g.nc", "g.nc.aux.xml g.nc.ovr g.nc_0.ovr", "g.tif.ovr g.wld g.nc_0"),
        ("g.png", "g.png.aux.xml g.pgw", "g.jpg g.wld"),
        ("g[1].csv", "g[1].csvt g[1].prj", "g1.csvt"),
        ("g.csv", "", "g.shp g.prj"),
    ],
)
def test_only_the_sidecars_of_a_replaced_file_go(command, name, stale, others):
    for old in (name, *stale.split(), *others.split()):
        Path(old).write_text("old")
    before = sorted(os.listdir())
    assert command(f"grid t.csv -o {name} --spacing -1").status and sorted(os.listdir()) == before
    assert command(f"grid t.csv -o {name} --spacing 1").status == 0
    assert sorted(os.listdir()) == sorted(["t.csv", name, *others.split()])


@pytest.mark.parametrize(("owner", "kept"), [("g.tif", False), ("g.jpg", True)])
def test_erdas_overviews_go_with_the_raster_that_they_name(command, owner, kept):
    Path("g.aux").write_bytes(b"EHFA_HEADER_TAG\0" + owner.encode() + b"\0")
    command("grid t.csv -o g.tif --spacing 1")
    assert Path("g.aux").exists() == kept


@pytest.mark.parametrize(
    ("value", "want"), [("Y", "Y_2"), ("CRS", "CRS_2"), ("Aux", "Aux_2"), ("Slope", "Slope")]
)
def test_a_store_can_be_copied_to_macos_and_windows(command, value, want):
    Path("s.csv").write_text(f"a,b,{value}\n0,0,1\n4,0,5\n0,3,2\n")
    line = f"grid s.csv -o g.zarr --coords a,b --value {value} --spacing 1 --layers slope"
    assert command(f"{line} --crs EPSG:32631 -o g.nc").status == 0
    with warnings.catch_warnings(action="ignore"), rasterio.open("g.nc") as container:
        assert len(container.subdatasets) == 2
    names = os.listdir("g.zarr")
    assert len({name.lower() for name in names} - {"aux"}) == len(names)
    found = xr.load_dataset("g.zarr", engine="zarr")[want]
    assert found.long_name == value and found.sel(x=2, y=2) == pytest.approx(3)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a name that is not text")
def test_a_file_name_in_another_encoding_is_recorded(command):
    name = Path("t.csv").rename(os.fsdecode(b"h\xf6he.csv"))
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")
    assert command("grid -o g.nc -o g.tif --spacing 1", name).status == 0
    assert xr.load_dataset("g.nc").samples_file == "h?he.csv"
