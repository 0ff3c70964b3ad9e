"""Coordinates, metric and CRS agree, and the CRS reaches other programs."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import xarray as xr

import holderjax as hj
from tests.support import TRIANGLE

pytestmark = pytest.mark.quick

pyproj, rasterio = map(pytest.importorskip, ("pyproj", "rasterio"))
ROTATED = "+proj=ob_tran +o_proj=longlat +o_lat_p=40 +lon_0=10 +datum=WGS84"


def triangle(names, x=0, y=0):
    Path("s.csv").write_text(f"{names},v\n{x},{y},1\n{x + 4},{y},5\n{x},{y + 3},2\n")


def assert_labelled(name, want):
    with rasterio.open(name) as raster:
        assert pyproj.CRS(raster.crs.to_wkt(version="WKT2_2019")).equals(want, True)
        assert next(raster.sample([(4, 0)]))[0] == 5


@pytest.mark.parametrize(
    ("names", "corner", "options", "message"),
    [
        ("x,y", (5e5, 4e6), "--crs EPSG:4326", "latitude"),
        ("x,y", (5e5, 4e6), "--crs EPSG:4326 --metric euclidean", "--crs is in degrees"),
        ("x,y", (900, 10), "--crs EPSG:4326 --metric great_circle", "--crs is in degrees"),
        ("east,north", (0, 0), "--crs EPSG:4326", "not longitude and latitude"),
        ("lon,lat", (0, 0), "--crs EPSG:32631", "--crs is projected"),
        ("lon,lat", (0, 0), "--crs EPSG:32631+5773 --metric euclidean", "--crs is projected"),
        ("lon,lat", (0, 0), "--crs EPSG:4807", "counts grads"),
        ("lon,lat", (0, 0), "--crs IAU_2015:49901", "degrees west"),
        ("lon,lat", (0, 0), "--crs IAU_2015:49900 --layers distance", "--scale of 0.53"),
        ("X (km),Y (km)", (0, 0), "--crs EPSG:32631", "not in the unit of --crs, the metre"),
        ("x_m,y_m", (0, 0), "--crs EPSG:2263", "US survey foot"),
        ("x,y", (5.5e6, 3.5e6), "--crs EPSG:31467", "easting and northing"),
        ("x,y", (52, 5), "--crs EPSG:4258 --metric great_circle", "lon and lat"),
        ("x,y", (0, 0), "--crs EPSG:5703", "one axis"),
        ("x,y", (0, 0), "--crs EPSG:4978", "needs 3 coordinates"),
        ("x,y", (0, 0), "--crs +proj=eqearth", "GeoTIFF cannot hold"),
    ],
)
def test_a_crs_that_disagrees_is_refused(command, names, corner, options, message):
    triangle(names, *corner)
    assert message in command(f"grid s.csv -o g.tif {options}").status
    assert not Path("g.tif").exists()


@pytest.mark.parametrize(
    ("names", "corner", "options"),
    [
        ("x,y", (3.5e6, 5.5e6), "--crs EPSG:31467"),
        ("x_ft,y_ft", (0, 0), "--crs EPSG:2263"),
        ("lon,lat", (0, 0), "--crs EPSG:4326 --metric euclidean"),
        ("lon,lat", (0, 0), "--crs IAU_2015:49900"),
    ],
)
def test_a_crs_that_agrees_is_taken(command, names, corner, options):
    triangle(names, *corner)
    assert command(f"grid s.csv -o g.tif --spacing 1 {options}").status == 0
    with rasterio.open("g.tif") as raster:
        assert next(raster.sample([np.add(corner, (4, 0))]))[0] == 5


def test_a_flat_model_takes_no_crs_in_degrees(command):
    flat = hj.extend(*TRIANGLE)
    hj.save("m.npz", flat)
    assert "great_circle as its --metric" in command("grid m.npz -o g.nc --crs EPSG:4326").status
    with pytest.raises(ValueError, match="great_circle as its `metric`"):
        hj.labelled_grid(flat, crs=4326)
    with pytest.raises(ValueError, match="`crs` is projected"):
        hj.labelled_grid(hj.extend(*TRIANGLE, metric="great_circle"), crs=32631)
    with pytest.raises(ValueError, match="metre, metre, US survey foot"):
        hj.labelled_grid(hj.extend(np.eye(3), [1, 2, 3]), crs="EPSG:26910+6360")


@pytest.mark.parametrize("crs", ["EPSG:2053", "EPSG:2056", "EPSG:2263", "EPSG:3035", "EPSG:7415"])
def test_any_order_unit_or_height_reaches_gdal(command, crs):
    assert command(f"grid t.csv --spacing 1 -o g.tif -o g.nc -o g.zarr --crs {crs}").status == 0
    for name in ("g.tif", "g.nc", "g.zarr"):
        assert_labelled(name, crs)
    found = xr.load_dataset("g.nc")
    assert [found[k].standard_name for k in "xy"] == [f"projection_{k}_coordinate" for k in "xy"]


def test_a_rotated_pole_is_kept_or_refused(command):
    line = "grid t.csv --spacing 1 --metric great_circle -o"
    assert "GeoTIFF cannot hold" in command(f"{line} g.tif --crs", ROTATED).status
    assert command(f"{line} g.nc --crs", ROTATED).status == 0
    assert_labelled("g.nc", ROTATED)
    assert xr.load_dataset("g.nc").x.standard_name == "grid_longitude"


def test_longitude_and_latitude_are_wgs_84_in_every_format(command):
    triangle("lon,lat")
    assert command("grid s.csv --spacing 1 -o g.tif -o g.nc -o g.zarr -o g.parquet").status == 0
    for name in ("g.tif", "g.nc", "g.zarr"):
        assert_labelled(name, "EPSG:4326")
    samples = pd.read_csv("s.csv")
    f = hj.extend(samples[["lon", "lat"]], samples.v, metric="great_circle")
    labelled, found = hj.labelled_grid(f, spacing=1, name="v"), xr.load_dataset("g.nc")
    xr.testing.assert_equal(found, labelled)
    assert list(found) == ["v"] and pyproj.CRS.from_cf(found.v.crs.attrs).to_epsg() == 4326
    recorded = json.loads(pq.read_schema("g.parquet").metadata[b"holderjax"])
    assert recorded["crs_wkt"] == labelled.crs.crs_wkt


def test_a_store_converts_to_netcdf(command):
    command("grid t.csv --spacing 1 -o g.zarr --crs EPSG:32631")
    xr.open_zarr("g.zarr").to_netcdf("g.nc", engine="scipy")
    assert_labelled("g.nc", "EPSG:32631")


@pytest.mark.skipif(not shutil.which("gdalinfo"), reason="needs GDAL's programs")
@pytest.mark.parametrize("crs", ["EPSG:32631", "EPSG:3035"])
def test_gdalinfo_reads_a_store_as_it_reads_the_geotiff(command, crs):
    command(f"grid t.csv --spacing 1 -o g.zarr -o g.tif --crs {crs}")
    store, geotiff = (
        json.loads(subprocess.check_output(["gdalinfo", "-json", name]))["coordinateSystem"]
        for name in ("g.zarr", "g.tif")
    )
    assert pyproj.CRS(store["wkt"]).equals(crs)
    assert store["dataAxisToSRSAxisMapping"] == geotiff["dataAxisToSRSAxisMapping"]
