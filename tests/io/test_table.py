"""One small survey, saved in the ways that people save it."""

import numpy as np
import pytest

from holderjax.io.columns import match, matrix, select
from holderjax.io.reader import Dialect, read_table

pytestmark = pytest.mark.quick

CLEAN = "x,y,zinc\n181072.5,-3.25,1022\n181025,4,0.5\n7,8,9\n"
NUMBERS = [[181072.5, -3.25, 1022], [181025, 4, 0.5], [7, 8, 9]]
HEADER, BODY = CLEAN.split("\n", 1)


@pytest.fixture
def table(tmp_path):
    def read(text, **options):
        path = tmp_path / "survey.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_table(path, Dialect(**options))

    return read


def samples(table, **chosen):
    selection = select(table, **chosen)
    return matrix(table, [*selection.coords, selection.value])


SAVED = {
    "clean": CLEAN,
    "crlf and bom": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", " | "),
    "aligned": "  " + CLEAN.replace(",", "   ").replace("\n", " \n  "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas and spaces": CLEAN.replace(",", " ").replace(".", ","),
    "quoted": '"x","y","zinc"\n"181072,5","-3,25","1022"\n"181025","4","0,5"\n"7","8","9"\n',
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "titles": "Zinc survey, 2024,\nUnits: m\n,,\n" + CLEAN,
    "comments": "# made on 2024-03-01, 12, 13\n" + CLEAN + "# 1,2,3,4,5\n",
    "header in a comment": "# " + CLEAN.replace(",", " "),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,\n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "units": HEADER + "\nm,m,ppm\n" + BODY,
    "two files joined": HEADER + "\n" + BODY.replace("\n", f"\n{HEADER}\n", 1),
    "a note below": CLEAN + "\nSource: our own survey\n",
    "a quoted line end": 'x,y,note,zinc\n181072.5,-3.25,"a\nb",1022\n181025,4,5",0.5\n7,8,,9\n',
    "no header": BODY,
    "title and no header": "Survey of 2024\n" + BODY,
    "case and units": " X (m),Y_m ,Zinc\n" + BODY,
    "year as a name": "x,y,2020\n" + BODY,
    "row index": ",a,b,c\n0,181072.5,-3.25,1022\n1,181025,4,0.5\n2,7,8,9\n",
    "text columns": 'id,zinc,y,x,tip\n#1,1022,-3.25,181072.5,"a, b"\n#2,.5,4,181025,\n#3,9,8,7,c\n',
    "spellings": "x,y,zinc\n181 072.5,\u22123.25,1.022D3\n+181025,4.,5E-1\n7,8,9\n",
}


@pytest.mark.parametrize("form", SAVED)
def test_every_form_gives_the_same_numbers(table, form):
    np.testing.assert_array_equal(samples(table(SAVED[form])), NUMBERS)


def test_options_settle_what_is_unclear(table):
    text = "x;y;z\n1.250;2.500;3\n"
    np.testing.assert_array_equal(samples(table(text, decimal=".")), [[1.25, 2.5, 3]])
    np.testing.assert_array_equal(samples(table(text, decimal=",")), [[1250, 2500, 3]])
    np.testing.assert_array_equal(
        samples(table(CLEAN.encode("utf-16"), encoding="utf-16")), NUMBERS
    )


def test_an_unknown_encoding(table):
    with pytest.raises(ValueError, match="no encoding 'latin-99'"):
        table(CLEAN, encoding="latin-99")


def test_missing_cells_and_their_lines(table):
    read = table("title\n\nx,y,z\n1,2,NA\n\n3,,4\n5,6\n7,8,inf\n#N/A,1,2\n1,2,3\n")
    bad = ~np.isfinite(samples(read)).all(1)
    assert read.where(bad) == "lines 4, 6, 7, 8, 9"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows of numbers"),
        (HEADER, "no rows of numbers"),
        (CLEAN + "1,2,<0.5\n", r"line 5: '<0.5' in column 'zinc' is not a number"),
        ("x,y,a,depth\n1,2,3,4 m\n5,6,7,(8)\n", "line 2: '4 m' in column 'depth'"),
        (CLEAN + "Total,,1031.5\n", "line 5: 'Total'"),
        (CLEAN + "one,two,three\n" + BODY, "line 5: 'one'"),
        ("1,2,3x\n" + BODY, "line 1: '3x'"),
        ("x,y,z\n1,5,2,5,3\n4,5,6,5,7\n", "not 3 cells in lines 2, 3"),
        (CLEAN + BODY * 200 + "1,2,3,4\n", "line 605"),
        ("x y z w\n1 2 3 4\n5 7 8\n", "not 4 cells in line 3"),
        ('x,y,z\n"1,250",2,3\n', "decimal mark or a thousands separator"),
        ("x;y;z\n0,5;2;3\n1.250;2;3\n", "confirm with --decimal ,"),
        ("x,y,höhe\n1,2,3\n".encode("cp1252"), "--encoding cp1252"),
        (CLEAN.encode("utf-16-le"), "--encoding utf-16"),
        ("x,X,y,z\n1,2,3,4\n", "could all be 'x'"),
        ("lon,lat\n1,2\n", "no column of numbers left"),
    ],
)
def test_what_cannot_be_read_says_why(table, text, message):
    with pytest.raises(ValueError, match=message):
        samples(table(text))


@pytest.mark.parametrize(
    ("header", "chosen", "coords", "value"),
    [
        ("x,y,z", {}, "x,y", "z"),
        ("x,y,z,t", {}, "x,y,z", "t"),
        ("x,y,z,t", {"value": "Z"}, "x,y", "z"),
        ("x,y,t,z", {}, "x,y", "z"),
        ("id,Lat,depth,Long", {}, "Long,Lat", "depth"),
        ("easting,northing,a,b,lon,lat", {}, "easting,northing", "b"),
        ("a,b,c,d", {}, "a,b,c", "d"),
        ("a,b,c,d", {"value": "b"}, "a,c,d", "b"),
        ("a,b,c,d", {"coords": ["d", "1"]}, "d,a", "c"),
        ("lon,lat,h", {"coords": ["latitude", "longitude"]}, "lon,lat", "h"),
        ("x,y", {}, "x", "y"),
    ],
)
def test_which_columns_are_used(table, header, chosen, coords, value):
    read = table(header + "\n" + ",".join("1" * len(header.split(","))))
    selection = select(read, **chosen)
    assert (",".join(selection.schema.coords), read.names[selection.value]) == (coords, value)


def test_queries_are_matched_by_name_or_else_by_position(table):
    selection = select(table("lat,lon,h\n1,2,3\n")).schema
    assert match(table("id,LONGITUDE,Lat\n1,2,3\n"), selection) == [1, 2]
    assert match(table("1,2\n"), selection) == match(table("1,2,3\n"), selection) == [1, 0]
    with pytest.raises(ValueError, match="no column 'lon'"):
        match(table("a,b\n1,2\n"), selection)
    with pytest.raises(ValueError, match="Cannot tell which"):
        match(table("1,2,3,4\n"), selection)


def test_npy(tmp_path):
    path = tmp_path / "survey.npy"
    for array in (np.array(NUMBERS), np.rec.fromrecords(NUMBERS, names=HEADER)):
        np.save(path, array)
        np.testing.assert_array_equal(samples(read_table(path)), NUMBERS)
    np.save(path, np.array([{}]))
    with pytest.raises(ValueError, match=r"survey.npy: .*objects"):
        read_table(path)
