"""Files for other programs, read back by those programs' libraries."""

import gzip
import io
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import xarray as xr

import holderjax as hj
from holderjax import regions
from holderjax.io.read import reader
from tests.cli.test_grid import NODES, PIXELS
from tests.support import TRIANGLE

pytestmark = pytest.mark.quick

rasterio = pytest.importorskip("rasterio")


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(regions, "SLAB_NODES", 8)
    monkeypatch.setattr(reader, "RUN_BYTES", 4000)


@pytest.mark.parametrize(
    ("registration", "transform", "want"),
    [("pixel", (0, 2, 0, 4, 0, -2), PIXELS), ("node", (-1, 2, 0, 5, 0, -2), NODES)],
)
def test_gdal_reads_values_place_and_crs(command, registration, transform, want):
    line = f"grid t.csv --region=0,6,0,4 --spacing 2 --registration {registration} --crs EPSG:32631"
    assert command(f"{line} -o g.tif -o g.nc -o g.zarr").status == 0
    for name in ("g.tif", "g.nc"):
        with rasterio.open(name) as raster:
            assert raster.transform.to_gdal() == transform
            assert raster.crs.to_epsg() == 32631 and np.isnan(raster.nodata)
            np.testing.assert_allclose(raster.read(1), want[::-1])
            assert "exact" in raster.tags().values()
    f = hj.extend(*TRIANGLE)
    labelled = hj.labelled_grid(
        f, [0, 6, 0, 4], spacing=2, registration=registration, name="height", crs=32631
    )
    for stored in (xr.load_dataset("g.nc"), xr.load_dataset("g.zarr", engine="zarr")):
        xr.testing.assert_equal(stored.height, labelled.height)
        assert (stored.registration, stored.samples_file) == (registration, "t.csv")


def test_layers_and_masks(command):
    line = "grid t.csv --spacing 1 --layers slope,distance,envelope -o g.nc -o g.tif -o g.npy"
    assert command(f"{line} -o g.parquet --hull --max-distance 1.5").status == 0
    found = xr.load_dataset("g.nc")
    want = [2.23606798, 0.87403205, 2**0.5, 1.83772234, 2.41421356]
    np.testing.assert_allclose(found.sel(x=1, y=1).to_dataarray(), want)
    kept = [[1, 1, 0, 1, 1], [1, 1, 0, 0, 0], [1, 1, 0, 0, 0], [1, 0, 0, 0, 0]]
    np.testing.assert_array_equal(found.slope.notnull(), kept)
    layers = found.to_dataarray().values
    with rasterio.open("g.tif") as raster:
        np.testing.assert_array_equal(raster.read()[:, ::-1], layers)
        assert raster.descriptions == tuple(found)
    np.testing.assert_array_equal(np.load("g.npy"), np.moveaxis(layers, 0, -1))
    np.testing.assert_array_equal(pd.read_parquet("g.parquet").iloc[:, 2:].T, layers.reshape(5, -1))
    assert json.loads(pq.read_schema("g.parquet").metadata[b"holderjax"])["max_distance"] == 1.5


def test_the_antimeridian_and_the_pole(command):
    Path("s.csv").write_text("lon,lat,z\n179,10,0\n-178,10,6\n170,-5,3\n")
    for region in ("", "--region=170,-178,-5,10"):
        command(f"grid s.csv -o g.nc --spacing 1 --hull {region}")
        found = xr.load_dataset("g.nc").z
        assert found.shape == (16, 13) and found.sel(x=180, y=10) == pytest.approx(2.00000153)
        assert found.sel(x=182, y=-5).isnull()
    Path("p.csv").write_text("lon,lat,z\n0,80,0\n120,80,6\n-120,80,3\n")
    command("grid p.csv -o g.nc --region=-180,180,70,90 --spacing 60,6 --hull")
    found = xr.load_dataset("g.nc").z
    np.testing.assert_allclose(found.sel(y=90), 3)
    assert found.sel(y=66).isnull().all()


def test_three_axes_in_zarr_replace_an_old_store_but_no_other_folder(command):
    Path("d.csv").write_text("x,y,z,t\n0,0,0,1\n1,2,3,3\n")
    for shape in (5, 3):
        assert command(f"grid d.csv -o g.zarr --shape {shape}").status == 0
    found = xr.load_dataset("g.zarr", engine="zarr").t
    assert found.dims == ("z", "y", "x") and found[1, 1, 1] == pytest.approx(2)
    Path("mine.zarr").mkdir()
    assert "is a folder" in command("grid d.csv -o mine.zarr").status
    Path("d.csv").rename("g.zarr/d.csv")
    assert "also an input" in command("grid g.zarr/d.csv -o g.zarr").status


@pytest.mark.parametrize("source", ["q.csv", "q.csv.gz", "q.parquet", "-"])
def test_queries_stream_from_every_source(command, monkeypatch, rng, source):
    frame = pd.DataFrame(rng.random((1500, 2)), columns=["x", "y"])
    frame.insert(0, "id", [f"{k:05}" for k in range(1500)])
    frame["note"] = np.where(np.arange(1500) > 700, 'two\nlines, "quoted"', "plain")
    frame.loc[1400, "x"] = np.nan
    text = frame.to_csv(index=False).encode()
    Path("q.csv").write_bytes(text)
    Path("q.csv.gz").write_bytes(gzip.compress(text))
    frame.to_parquet("q.parquet")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text)))
    outcome = command(f"predict t.csv {source} -o p.csv -o p.parquet")
    assert ("row 1401" if "parquet" in source else "line 2101") in outcome.err
    for found in (pd.read_csv("p.csv", dtype={"id": str}), pd.read_parquet("p.parquet")):
        pd.testing.assert_frame_equal(found.iloc[:, :4], frame)
        np.testing.assert_allclose(found.prediction, hj.extend(*TRIANGLE)(frame[["x", "y"]]))


def test_a_late_fault_names_its_line_and_leaves_nothing(command):
    Path("q.csv").write_text("x,y\n" + "1,2\n" * 5000 + "1,2o\n")
    assert "line 5002: '2o'" in command("predict t.csv q.csv -o p.csv").status
    Path("q.csv").write_text("x,y,note\n" + '1,2,"open\n' + "1,2,a\n" * 5)
    assert "A quote opens in line 2" in command("predict t.csv q.csv -o p.csv").status
    assert sorted(path.name for path in Path().iterdir()) == ["q.csv", "t.csv"]
