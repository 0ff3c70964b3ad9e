"""Which columns are the coordinates and the value, and what numbers they hold."""

import numpy as np
import pytest

from holderjax.io.read.matching import match
from holderjax.io.read.selection import select
from tests.io.read.support import samples

pytestmark = pytest.mark.quick


def under(header, rows=6):
    """Whole numbers that neither count the rows nor follow one another."""
    cells = np.random.default_rng(0).integers(1, 80, (rows, header.count(",") + 1))
    return "\n".join([header, *(",".join(map(str, row)) for row in cells)])


@pytest.mark.parametrize(
    ("header", "chosen", "coords", "value"),
    [
        ("x,y,z", {}, "x,y", "z"),
        ("x,y,z,t", {}, "x,y,z", "t"),
        ("x,y,z,t", {"value": "Z"}, "x,y", "z"),
        ("x,y,t,z", {}, "x,y", "z"),
        ("x,y", {}, "x", "y"),
        ("t,v", {}, "t", "v"),
        ("a,b,c,d", {}, "a,b,c", "d"),
        ("a,b,c,d", {"value": "b"}, "a,c,d", "b"),
        ("a,b,c,d", {"coords": ["d", "1"]}, "d,a", "c"),
        ("x1,x2,y", {}, "x1,x2", "y"),
        ("acc_x,acc_y,gyro_x,gyro_y,v", {}, "acc_x,acc_y,gyro_x,gyro_y", "v"),
        ("x,y,vel_x,vel_y", {}, "x,y", "vel_y"),
        ("id,Lat,depth,Long", {}, "Long,Lat", "depth"),
        ("lon,lat,h", {"coords": ["latitude", "longitude"]}, "lon,lat", "h"),
        ("north,east,h", {"coords": ["north", "east"]}, "east,north", "h"),
        ("decimalLatitude,decimalLongitude,depth", {}, "decimalLongitude,decimalLatitude", "depth"),
        ("Lat_N,Lon_E,depth", {}, "Lon_E,Lat_N", "depth"),
        ("LATDD,LONGDD,depth", {}, "LONGDD,LATDD", "depth"),
        ("mlat,mlon,r,B_north", {}, "mlon,mlat", "B_north"),
        ("lat,lon,lat_err,lon_err,h", {}, "lon,lat", "h"),
        ("POINT_Y,POINT_X,depth", {}, "POINT_X,POINT_Y", "depth"),
        ("YCoord,XCoord,depth", {}, "XCoord,YCoord", "depth"),
        ("utm33_northing,utm33_easting,a,h", {}, "utm33_easting,utm33_northing", "h"),
        ("X (north),Y (east),h", {}, "Y (east),X (north)", "h"),
        ("N,E,Z", {}, "E,N", "Z"),
        ("tree_y,tree_x,girth", {}, "tree_x,tree_y", "girth"),
        ("x,y,Depth (m),a", {"value": "depth"}, "x,y", "Depth (m)"),
        ("x,y,depth,id", {}, "x,y", "depth"),
        ("X,Y,Z,OBJECTID,SampleID,station", {}, "X,Y", "Z"),
        ("id,a,b,v", {}, "a,b", "v"),
        ("Unnamed: 0,sample_no,mach_number,b,v", {}, "mach_number,b", "v"),
        ("x,y,depth,id", {"value": "id"}, "x,y", "id"),
    ],
)
def test_which_columns_are_used(table, header, chosen, coords, value):
    schema = select(table(under(header)), **chosen)[1]
    assert (",".join(schema.coords), schema.value) == (coords, value)
    assert schema.geographic == ("lon" in coords.lower())


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("x,y,v,err", "any of 'v', 'err'.*--value"),
        ("from_lat,from_lon,to_lat,to_lon,fare", "could all be coordinates.*--coords"),
        ("lon,lat,east,north,up", "could all be coordinates"),
        ("lat_deg,lat_min,lon_deg,lon_min,h", "degrees and minutes"),
        ("tree_x,tree_y,age,girth", "a position, or features.*--coords"),
        ("lon_rad,lat_rad,h", "in radians"),
    ],
)
def test_two_readings_are_refused(table, header, message):
    with pytest.raises(ValueError, match=message):
        select(table(under(header, 20)))


def test_an_empty_last_column_may_have_been_the_value(table):
    assert select(table("a,b,v,remarks\n1,2,3,\n"))[1].value == "v"
    with pytest.raises(ValueError, match=r"'strength' is empty.*--value"):
        select(table("a,b,age,strength\n1,2,3,\n"))


def test_two_pairs_that_are_the_same_places_need_no_option(table):
    places = np.random.default_rng(0).random((20, 3))
    lines = [f"{a},{b},{h},{7e4 * a + 1e3 * b},{1e5 * b}" for a, b, h in places]
    schema = select(table("\n".join(["lon,lat,h,easting,northing", *lines])))[1]
    assert (schema.coords, schema.value) == (["easting", "northing"], "h")


@pytest.mark.parametrize("header", ["", "n,a,b,c\n"])
@pytest.mark.parametrize("form", ["{k},{row}", "{row},{k}"])
def test_a_column_that_counts_the_rows_is_no_data(table, header, form):
    rows = ["0,0,1", "4,0,5", "0,3,2"]
    text = "\n".join(form.format(k=k, row=row) for k, row in enumerate(rows, 101))
    np.testing.assert_array_equal(samples(table(header + text)), [[0, 0, 1], [4, 0, 5], [0, 3, 2]])


def test_counting_columns_that_are_data(table):
    body = "".join(f"{k},{k * k % 7},{k**3 % 11}\n" for k in range(1, 9))
    assert (
        samples(table("day,a,v\n" + body)).shape == samples(table("x,y,v\n" + body)).shape == (8, 3)
    )
    assert samples(table("0,0,1\n1,0,2\n0,1,3\n")).shape == (3, 3)
    with pytest.raises(ValueError, match=r"counts the rows.*--coords"):
        select(table(body))


WEST, NORTH = -(4 + 38 / 60 + 43 / 3600), 67 + 49 / 60 + 36 / 3600


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("Latitude (°S),Longitude (°W),h\n26,65,1", (-65, -26)),
        ("Latitude (°S),Longitude (°W),h\n-26,-65,1", (-65, -26)),
        ("Lat_S,Lon_E,h\n26,65,1", (65, -26)),
        ("lat,lon,h\ndegrees_south,degrees_west,m\n26,65,1", (-65, -26)),
        ("lat_s,lon_s,h\n26,65,1", (65, 26)),
        ("lat (south negative),lon (E/W),h\n26,65,1", (65, 26)),
        ("4:38:43W 67:49:36N 1", (WEST, NORTH)),
        ("67:49:36N 4:38:43W 1", (WEST, NORTH)),
        ("lat,lon,h\n67°49.6'N,4°38'43\"W,1", (WEST, NORTH)),
        ("a;b;h\nN 67 49,6;W 4 38 43;1", (WEST, NORTH)),
        ("lon,lat,h\n-4:38:43,67:49:36,1", (WEST, NORTH)),
        ("lon,lat,h\n-0°30',0.5S,1", (-0.5, -0.5)),
        ("lat,NS,lon,EW,h\n26.5,S,65.5,W,1", (-65.5, -26.5)),
    ],
)
def test_hemispheres_and_angles(table, text, place):
    read = table(text)
    np.testing.assert_allclose(samples(read), [[*place, 1]])
    assert select(read)[1].geographic


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lat (S),lon,h\n26,65,1\n-2,65,1\n27,66,1", "sign changes in line 3"),
        ("lon,lat,h\n4:38:43N,67:49:36N,1", "'4:38:43N' in column 'lon'"),
        ("lon,lat,h\n4:78:43W,67:49:36N,1", "'4:78:43W' in column 'lon'"),
        ("lon,lat,aspect,v\n5,50,N,1\n6,51,S,5", "'aspect' may be the hemisphere of 'lat'"),
        ("lon,lat,power\n1,2,5 W", "'5 W' in column 'power'"),
    ],
)
def test_angles_that_make_no_sense(table, text, message):
    with pytest.raises(ValueError, match=message):
        samples(table(text))


@pytest.mark.parametrize(
    ("surveyed", "asked", "columns"),
    [
        ("lat,lon,h\n1,2,3", "id,LONGITUDE,Lat\n1,2,3", [1, 2]),
        ("lat,lon,h\n1,2,3", "decimalLatitude,decimalLongitude\n1,2", [1, 0]),
        ("lat,lon,h\n1,2,3", "1,2", [1, 0]),
        ("lat,lon,h\n1,2,3", "2:30W 1:30N", [0, 1]),
        ("X (m),Y (m),h\n1,2,3", "y,x_metres\n1,2", [1, 0]),
        ("1,2,3", "lat,lon\n1,2", [0, 1]),
        ("1,2,3", "id,a,b\n7,1,2", [1, 2]),
        ("1.5,2,3", "1.5,2,3", [0, 1]),
    ],
)
def test_queries_are_matched_by_name_or_else_by_position(table, surveyed, asked, columns):
    schema = select(table(surveyed))[1]
    assert match(table(asked, queries=True), schema).coords == columns


@pytest.mark.parametrize(
    ("surveyed", "asked", "message"),
    [
        ("lat,lon,h\n1,2,3", "a,b\n1,2", "no column 'lon'"),
        ("x,y,h\n1,2,3", "101,1,1", "3 columns of numbers.*--coords"),
        ("1,2,3", "101,1,1", "3 columns of numbers"),
        ("X (m),Y (m),h\n1,2,3", "X (km),Y (km)\n1,2", "is in km, but"),
        ("x_m,y_m,h\n1,2,3", "x,y\nft,ft\n1,2", "is in ft, but"),
        ("T (C),p,h\n1,2,3", "T (K),p\n1,2", "is in k, but"),
    ],
)
def test_queries_that_may_mean_something_else_are_refused(table, surveyed, asked, message):
    schema = select(table(surveyed))[1]
    with pytest.raises(ValueError, match=message):
        match(table(asked, queries=True), schema)


def test_on_the_sphere_names_outrank_position(table):
    schema = select(table("1,2,3"), on_sphere=True)[1]
    assert match(table("lat,lon\n1,2", queries=True), schema, on_sphere=True).coords == [1, 0]


def test_a_model_that_took_degrees_south_as_written_takes_its_queries_so(table):
    queries = table("Lat (S),Lon (W)\n26,65", queries=True)
    schema = select(table("Lat (S),Lon (W),h\n26,65,1"))[1]
    assert match(queries, schema).read(queries).tolist() == [[-65, -26]]
    assert match(queries, schema._replace(described=None)).read(queries).tolist() == [[65, 26]]
