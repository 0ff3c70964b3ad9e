"""Awkward files, from the command line to the file that it writes."""

import json
import struct
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xarray as xr

import holderjax as hj

pytestmark = pytest.mark.quick

AT_1_1 = 2.23606798
TRIANGLE = "x,y,v\n0,0,1\n4,0,5\n0,3,2\n"


@pytest.fixture
def predict(command):
    """The predictions, or the error."""

    def run(samples, queries="x,y\n1,1\n", options=""):
        Path("s.csv").write_text(samples, encoding="utf-8")
        Path("q.csv").write_text(queries, encoding="utf-8")
        outcome = command(f"predict s.csv q.csv -o p.csv {options}")
        return outcome.status or pytest.approx(list(pd.read_csv("p.csv").prediction), nan_ok=True)

    return run


def test_a_station_with_a_number(command):
    rows = "St 1\t67.8\t-4.6\t14.5\nSt 2\t68.1\t-4.2\t20\nSt 3\t67.5\t-3.9\t31\n"
    Path("s.tsv").write_text("Station\tLatitude\tLongitude\tDepth (m)\n" + rows)
    found = json.loads(command("grid s.tsv -o g.npy --shape 3 --json").out)
    assert (found["coords"], found["value"]) == (["Longitude", "Latitude"], "Depth (m)")
    assert (found["metric"], found["region"]) == ("great_circle", [-4.6, -3.9, 67.5, 68.1])


def test_every_line_is_accounted_for(command):
    Path("s.csv").write_text(
        "Zinc\nx,y,z\nm,m,ppm\n0,0,1\n4,0,5\n# 9,9,9\n0,3,2\n2,2,ND\nTotal,,8\n"
    )
    said = command("grid s.csv -o g.npy --shape 3 --nodata nd").err
    assert "Read 4 rows" in said and "totals: lines 1, 3, 6, 9" in said and "number: line 8" in said


@pytest.mark.parametrize(
    "fill",
    [
        "-9999",
        "-999.9",
        "-999.25",
        "-99",
        "99999",
        "-32768",
        "1e30",
        "9.97e36",
        "-9.99e33",
        "-3.4028235e38",
    ],
)
def test_a_fill_value_is_refused_until_it_is_named(predict, fill):
    samples = TRIANGLE + f"9,9,{fill}\n"
    message = predict(samples)
    assert "line 5" in message and "--nodata none" in message
    [option] = [word.rstrip(",") for word in message.split() if word.startswith("--nodata=")]
    assert predict(samples, options=option) == [AT_1_1]
    assert predict(samples, "x,y\n9,9\n", "--nodata none") == [float(fill)]


def test_what_only_looks_like_a_fill_value(predict):
    assert predict("x,y,v\n0,0,-999\n4,0,-950\n0,3,-20\n", "x,y\n0,0\n") == [-999]
    assert predict("x,y,v\n0,0,99\n4,0,80\n0,3,20\n", "x,y\n0,0\n") == [99]
    assert predict("x,y,v\n0,0,2e30\n4,0,6e24\n0,3,1e33\n", "x,y\n0,0\n") == [2e30]
    assert "-999 in" in predict(TRIANGLE + "8,8,-999\n9,9,-9999\n", options="--nodata -9999")


def test_nodata_applies_to_the_value_and_to_plain_fills_among_coordinates(predict):
    assert predict(TRIANGLE + "2,2,0\n", "x,y\n1,1\n0,0\n", "--nodata 0") == [AT_1_1, 1]
    assert predict(TRIANGLE + "-99,0,7\n", "x,y\n-99,0\n", "--nodata -99") == [7]
    assert "in column 'x'" in predict(TRIANGLE + "-9999,1,4\n")
    found = predict(TRIANGLE + "-9999,1,4\n", "x,y\n1,1\n-9999,1\n", "--nodata -9999")
    assert found == [AT_1_1, np.nan]


def test_every_query_is_in_the_output_or_the_file_is_refused(predict):
    assert "line 2: 'TBD'" in predict(TRIANGLE, "x,y\nTBD,TBD\n1,1\n")
    assert "line 3: 'TBD'" in predict(TRIANGLE, "id,x,y\na,1,1\nb,TBD,TBD\n")
    assert predict(TRIANGLE, "x,y\nTBD,TBD\n1,1\n", "--nodata TBD") == [np.nan, AT_1_1]


def test_options_for_each_file(predict):
    assert "--query-coords" in predict(TRIANGLE, "101,1,1\n")
    assert predict(TRIANGLE, "101,1,1\n", "--query-coords 2,3") == [AT_1_1]
    options = "--skip 1 --separator : --query-header 2 --query-coords a,b --coords x --coords y"
    assert predict("1:2\n" + TRIANGLE.replace(",", ":"), "9,9\nb,a\n1,1\n", options) == [AT_1_1]
    assert "takes one column" in predict(TRIANGLE, options="--value v --value y")
    assert "--separator must be" in predict(TRIANGLE, options="--separator commas")
    assert "--header must be" in predict(TRIANGLE, options="--header yes")


def test_degrees_beside_other_coordinates(predict):
    samples = "lon,lat,z,temp\n-115,20,0,1\n-114,21,0,5\n-113,20,9,2\n"
    assert "--metric euclidean and --scale" in predict(samples, "lon,lat,z\n245,20,0\n")
    assert predict(samples, "lon,lat,z\n245,20,0\n-115,20,0\n", "--scale 100,100,1") == [1, 1]
    assert "different units (km, m)" in predict(TRIANGLE.replace("x,y", "x_m,y_km"))


def test_a_geographic_crs_selects_the_great_circle(command):
    Path("s.csv").write_text("x,y,v\n0,70,1\n40,70,5\n0,80,2\n")
    outcome = command("grid s.csv -o g.nc --shape 3 --crs EPSG:4326 --json")
    assert json.loads(outcome.out)["metric"] == "great_circle"


IDS = {"code": ["12D3", "1E5"], "phone": ["555 123 456", "555 123 457"], "ref": ["1.10", "1.1"]}


def test_unused_columns_come_out_as_they_went_in(command):
    frame = pd.DataFrame({"x": ["1,0", "2,5"], "y": ["1", "2"], **IDS, "depth": ["12,5", ""]})
    frame["id"] = [7, 12]
    frame.to_csv("q.csv", sep=";", index=False)
    assert command("predict t.csv q.csv -o p.csv -o p.parquet -o p.nc").status == 0
    text = pd.read_csv("p.csv", dtype=dict.fromkeys(IDS, str))
    for found in (text, pd.read_parquet("p.parquet"), xr.load_dataset("p.nc").to_dataframe()):
        assert found[list(IDS)].to_dict("list") == IDS
        np.testing.assert_array_equal(found[["x", "depth"]], [[1, 12.5], [2.5, np.nan]])
    assert pq.read_table("p.parquet")["id"].type == pa.int64()


def test_parquet_decimals_are_numbers(command):
    cells = {"x": [Decimal("1.00")], "y": [Decimal("1.0")], "price": [Decimal("0.35")]}
    pq.write_table(pa.table(cells), "q.parquet")
    assert command("predict t.csv q.parquet -o p.npy -o p.nc").status == 0
    np.testing.assert_allclose(np.load("p.npy")[0, :4], [1, 1, 0.35, AT_1_1])
    assert xr.load_dataset("p.nc").price.values.tolist() == [0.35]


def test_a_frames_index_is_no_data_and_is_kept(command):
    index = pd.Index([7, 30, 2], name="plot")
    frame = pd.DataFrame({"a": [0, 4, 0], "b": [0, 0, 3], "v": [1, 5, 2]}, index)
    frame.to_parquet("s.parquet")
    assert command("predict s.parquet s.parquet -o p.parquet").status == 0
    found = pd.read_parquet("p.parquet")
    pd.testing.assert_frame_equal(found.iloc[:, :3], frame)
    assert list(found.prediction) == [1, 5, 2]


def test_a_folder_of_parquet_files(command):
    Path("q.parquet").mkdir()
    for k in range(12):
        pd.DataFrame({"x": [k], "y": [1]}).to_parquet(f"q.parquet/part.{k}.parquet")
    pd.read_csv("t.csv").assign(leg=list("aab")).to_parquet("s.parquet", partition_cols=["leg"])
    assert command("predict s.parquet q.parquet -o p.csv").status == 0
    found = pd.read_csv("p.csv")
    assert list(found.x) == list(range(12)) and found.prediction[1] == pytest.approx(AT_1_1)


def geoparquet(path, places, kind=1, **described):
    geo = {"primary_column": "geometry", "columns": {"geometry": {"encoding": "WKB", **described}}}
    head = struct.pack("<BI", 1, kind) + struct.pack("<I", 0) * (kind != 1)
    shapes = [head + struct.pack("<dd", *place) * (kind == 1) for place in places]
    cells = {"elev": [9, 3, 7], "dist": [2, 8, 1], "zinc": [1, 5, 2], "geometry": shapes}
    pq.write_table(pa.table(cells, metadata={"geo": json.dumps(geo)}), path)
    return geo


def test_a_geometry_gives_the_coordinates_and_is_kept(command):
    pytest.importorskip("shapely")
    triangle, utm = [(0, 0), (4, 0), (0, 3)], {"id": {"authority": "EPSG", "code": 32631}}
    geoparquet("s.parquet", triangle, crs=utm)
    geo = geoparquet("q.parquet", [(1, 1), (2, 2), (4, 0)], crs=utm)
    assert command("predict s.parquet q.parquet -o p.parquet -o p.csv").status == 0
    found = pq.read_table("p.parquet")
    assert bytes.fromhex(pd.read_csv("p.csv").geometry[0]) == found["geometry"][0].as_py()
    assert found["prediction"].to_pylist() == pytest.approx([AT_1_1, 3, 5])
    assert json.loads(found.schema.metadata[b"geo"]) == geo
    assert found["geometry"] == pq.read_table("q.parquet")["geometry"]

    assert command("grid s.parquet -o g.nc --shape 3").status == 0
    assert "UTM zone 31N" in xr.load_dataset("g.nc").crs.crs_wkt
    assert "does not move them" in command("grid s.parquet -o g.nc --crs EPSG:32632").status

    geoparquet("degrees.parquet", triangle)
    outcome = command("grid degrees.parquet -o g.npy --shape 3 --json")
    assert json.loads(outcome.out)["metric"] == "great_circle"
    for files in ("s.parquet degrees.parquet", "degrees.parquet s.parquet"):
        assert "Reproject" in command(f"predict {files} -o p.csv").status
    geoparquet("lines.parquet", triangle, kind=2)
    assert "is not a point in rows 1, 2, 3" in command("grid lines.parquet -o g.npy").status


def test_points_as_text(predict):
    pytest.importorskip("shapely")
    samples = "elev,dist,v,geometry\n9,2,1,POINT (0 0)\n3,8,5,POINT (4 0)\n7,1,2,POINT (0 3)\n"
    assert predict(samples) == [AT_1_1]


def test_north_is_never_labelled_as_x(command):
    rows = "4000000,500000,1\n4000000,500040,5\n4000030,500000,2\n"
    line = "grid s.csv -o g.nc --shape 3 --crs EPSG:32631 --coords"
    Path("s.csv").write_text("north,east,v\n" + rows)
    assert command(line, "north,east").status == 0
    assert list(xr.load_dataset("g.nc").y) == [4000000, 4000015, 4000030]
    frame = pd.read_csv("s.csv")
    with pytest.raises(ValueError, match="with 'east' first"):
        hj.labelled_grid(hj.extend(frame[["north", "east"]], frame.v), crs="EPSG:32631")
    Path("s.csv").write_text("y,x,v\n" + rows)
    assert "are swapped" in command(line, "y,x").status


def test_a_label_that_is_set_aside_is_named(command, rng):
    points = rng.random((200, 2))
    values = np.where(np.arange(200) == 7, 1234.5, points.sum(1))
    pd.DataFrame({"x": points[:, 0], "y": points[:, 1], "v": values}).to_csv("s.csv", index=False)
    outcome = command("grid s.csv -o g.npy --shape 3 --method relabel --budget 9")
    assert "Set aside line 9 as wild" in outcome.err and np.load("g.npy").max() < 2
