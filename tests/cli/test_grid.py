import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.image import imread

import holderjax as hj
from bench import reference, workloads
from tests.support import TRIANGLE, assert_within

PIXELS = [[2.23606798, 3.76393202, 4.13148291], [2.57223071, 3.29179607, 3.59348518]]
NODES = [
    [1, 3, 5, 4],
    [2.23606798, 3, 3.76393202, 3.76393202],
    [2.45066331, 3, 3.34314575, 3.46887113],
]


@pytest.mark.parametrize(
    ("registration", "x", "y", "want"),
    [("pixel", [1, 3, 5], [1, 3], PIXELS), ("node", [0, 2, 4, 6], [0, 2, 4], NODES)],
)
def test_orientation_and_registration(command, registration, x, y, want):
    line = f"grid t.csv --region=0,6,0,4 --registration {registration} -o g.nc -o g.CSV -o g.npy"
    for size in ("--spacing 2", f"--shape {len(x)},{len(y)}"):
        assert command(f"{line} {size}").status == 0
        dataset = xr.load_dataset("g.nc")
        assert dataset.height.dims == ("y", "x")
        assert (list(dataset.x), list(dataset.y), dataset.registration) == (x, y, registration)
        rows = pd.read_csv("g.CSV").pivot(index="y", columns="x", values="height")
        for found in (dataset.height, np.load("g.npy"), rows):
            np.testing.assert_allclose(found, want)


def test_rows_that_are_skipped_or_merged_are_named(command):
    Path("d.csv").write_text("x,y,note,z\n0,0,a,1\n2,2,b,\n4,0,c,5\ninf,2,d,4\n0,3,e,2\n4,0,f,9\n")
    outcome = command("grid d.csv -o g.nc --spacing 1 --json")
    for phrase in (
        "Read 6 rows",
        "Skipped 2",
        "lines 3, 5",
        "first lines 4, 7",
        "Not used: note",
        "z: 1 to 9",
    ):
        assert phrase in outcome.err
    assert json.loads(outcome.out).items() >= {"skipped": 2, "merged": 1, "shape": [5, 4]}.items()
    assert xr.load_dataset("g.nc").z.sel(x=1, y=1) == pytest.approx(2.85410197)


def test_a_spacing_that_does_not_divide_the_region_is_kept(command):
    assert "grew to 0,4.5,0,3" in command("grid t.csv -o g.nc --spacing 1.5").err
    np.testing.assert_allclose(xr.load_dataset("g.nc").x, [0, 1.5, 3, 4.5])


@pytest.mark.parametrize(
    ("text", "dims"),
    [("t,höhe (m)\n0,1\n2,3\n", ("x",)), ("x,y,z,höhe (m)\n0,0,0,1\n1,2,3,3\n", ("z", "y", "x"))],
)
def test_one_and_three_axes(command, text, dims):
    Path("d.csv").write_text(text, encoding="utf-8")
    command("grid d.csv -o g.nc --shape 3")
    found = xr.load_dataset("g.nc").hohe_m
    assert (found.dims, found.long_name) == (dims, "höhe (m)")
    assert found[(1,) * len(dims)] == pytest.approx(2)


def test_the_map_is_grey_only_far_from_the_samples(command, rng):
    pd.DataFrame(rng.random((900, 3)), columns=["x", "y", "$cost_$"]).to_csv("d.csv", index=False)

    def coloured_share(region):
        assert command(f"grid d.csv -o m.png --shape 60 --region={region}").status == 0
        return (np.ptp(imread("m.png")[..., :3], axis=2) > 0.15).mean()

    assert coloured_share("0,1,0,1") > 0.5
    assert 0.05 < coloured_share("0,3,0,3") < 0.2


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("absent.csv -o g.nc", "absent.csv: No such file"),
        ("t.csv -o g.nc --value depth", "no column 'depth'. Its columns are 'x', 'y', 'height'"),
        ("t.csv -o g.nc --coords x,y --value y", "must be different"),
        ("t.csv -o g.nc --beta 2", "beta must be"),
        ("t.csv -o g.grd", "End its name in one of"),
        ("t.csv -o nowhere/g.nc", "does not exist"),
        ("t.csv -o t.csv", "also an input"),
        ("t.csv -o g.nc --spacing 1e-6", "cannot fit"),
        ("t.csv -o g.nc --spacing 1e-320", "cannot fit"),
        ("t.csv -o g.nc --spacing -1", "--spacing must be positive"),
        ("t.csv -o g.nc --metric great_circle --spacing 1000", "--spacing is in degrees"),
        ("t.csv -o g.nc --metric great_circle --spacing 30", "--spacing is in degrees"),
        ("t.csv -o g.nc --metric great_circle --region=0,5000,0,3", "--region is in degrees"),
        ("t.csv -o g.zarr --coordinator 127.0.0.1:1", "Give --processes and --process"),
        ("t.csv -o g.zarr --coordinator localhost --processes 2 --process 0", "HOST:PORT"),
        ("t.csv -o g.zarr --coordinator 127.0.0.1:1 --processes 2 --process 2", "counts from 0"),
        ("t.csv -o g.nc --spacing 1 --shape 3,3", "not both"),
        ("t.csv -o g.nc --shape 2.5,3", "whole numbers"),
        ("t.csv -o g.nc --shape 3x3", "commas between"),
        ("t.csv -o g.nc --region=4,0,0,3", "low end and then"),
        ("t.csv -o g.nc --region=0,4", "needs 4 numbers"),
        ("t.csv -o g.nc --metric great_circle --region=0,4,0,95", "pole"),
        ("t.csv -o g.png --coords x", "two coordinates"),
        ("t.csv -o g.tif --coords x", "two axes"),
        ("t.csv -o g.tif --crs nonsense", "not a known CRS"),
        ("t.csv -o g.nc --layers aspect", "A layer must be"),
        ("t.csv -o g.nc --slope 2", "Add --layers envelope"),
        ("t.csv -o g.nc --coordinator 127.0.0.1:1", "a .zarr"),
        ("t.xlsx -o g.nc", "Save its sheet as CSV"),
        ("wide.csv -o g.nc", "Choose some with --coords"),
        ("swapped.csv -o g.nc", "latitude outside [-90, 90] in line 3"),
        ("gaps.csv -o g.nc", "no row has all of x, y, z"),
    ],
)
def test_bad_input_is_one_clear_line_and_writes_nothing(command, line, message):
    Path("wide.csv").write_text("a,b,c,d,e\n1,2,3,4,5\n")
    Path("swapped.csv").write_text("lon,lat,z\n1,2,3\n20,110,4\n")
    Path("gaps.csv").write_text("x,y,z\n1,2,\n,1,2\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in command("grid " + line).status
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"spacing": 1, "shape": 3}, "Give `spacing` or `shape`, not both"),
        ({"spacing": 0}, "`spacing` must be positive"),
        ({"spacing": 1e-9}, "a larger `spacing`"),
        ({"shape": 1}, "`shape` must be whole"),
        ({"shape": [2, 3, 4]}, "`shape` take one number"),
        ({"region": [4, 0, 0, 3]}, "`region` must give"),
    ],
)
def test_python_errors_name_arguments(given, message):
    with pytest.raises(ValueError, match=message) as error:
        hj.labelled_grid(hj.extend(*TRIANGLE), **given)
    assert "--" not in str(error.value)


def test_real_soundings(command, data, rng):
    outcome = command("grid -o g.nc --shape 2001,2001 --json", data / "baja_bathymetry.csv")
    assert (
        json.loads(outcome.out).items()
        >= {"search": "tree", "metric": "great_circle", "merged": 1987}.items()
    )
    depth, (row, column) = xr.load_dataset("g.nc").bathymetry_m, rng.integers(2001, size=(2, 300))
    points, values = workloads.real("baja")
    nodes = np.column_stack([depth.x[column], depth.y[row]])
    assert_within(
        depth.values[row, column],
        reference.pmse(points, values, nodes, 1, "great_circle")[0],
        values,
    )
