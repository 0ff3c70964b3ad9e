"""One small survey, saved in the ways that people save it."""

import numpy as np
import pytest

from holderjax.io.read import reader
from holderjax.io.read.reader import read_runs, read_table
from holderjax.io.read.table import Dialect
from tests.io.read.support import samples

pytestmark = pytest.mark.quick

CLEAN = "x,y,zinc\n181072.5,-3.25,1022\n181025,4,0.5\n7,8,9\n"
NUMBERS = [[181072.5, -3.25, 1022], [181025, 4, 0.5], [7, 8, 9]]
HEADER, BODY = CLEAN.split("\n", 1)


def rows(form):
    return "".join(form.format(*row, k=k) + "\n" for k, row in enumerate(NUMBERS, 1))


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
    "commas in text": "x;y;note;zinc\n" + rows("{0};{1};a, b;{2}").replace(".", ","),
    "tabs that pad": "x\t\ty\tzinc\n181072.5\t-3.25\t1022\n181025\t\t4\t0.5\n7\t\t8\t9\n",
    "tabs and spaces": "181072.5 -3.25\t1022\n181025 4\t0.5\n7 8\t9\n",
    "numbers in names": "site\tx\ty\tzinc\n" + rows("St {k}\t{0}\t{1}\t{2}"),
    "numbers in addresses": rows("Unit {k} 12 High St 4 B,{0},{1},{2}"),
    "numbers in a title": "Bounds 1 2 3 4 5 6\n" * 9 + CLEAN,
    "numbers in comments": "# 1 2 3 4 5 6\n" * 900 + CLEAN,
    "a block of settings": "".join(f"setting {k},{k}\n" for k in range(12)) + CLEAN,
    "unknown names and units": "p q zinc\ndeg. deg. [nT]\n" + rows("{0} {1} {2}"),
    "units that name a position": "p,q,zinc\ndegrees_east,degrees_north,K\n" + BODY,
    "unknown units": "p,q,zinc\nchain,link,grain\n" + BODY,
    "types": "p,q,zinc\nfloat64,float64,int\n" + BODY,
    "widths": "x\ty\tzinc\n10n\t10n\t8n\n" + rows("{0}\t{1}\t{2}"),
    "Geo-EAS": "Zinc 2024\n3\nzinc ppm\nYlocation\nXlocation\n" + rows("{2} {1} {0}"),
    "R": '"zinc","y","x"\n' + rows('"{k}",{2},{1},{0}'),
    "R without quotes": "zinc y x\n" + rows("{k} {2} {1} {0}"),
    "Geosoft": "/ X Y zinc\n/==== ==== ====\nLine 1000\n//Flight 3\n"
    + rows("{0} {1} {2}\nTie {k}"),
    "GMT": rows("> Track {k}\n{0} {1} {2}\n> -Z10"),
    "a name at the end": "x y zinc name\n" + rows("{0} {1} {2} St {k}"),
    "names of several words": "181072.5 -3.25 1022 Big Hill\n181025 4 0.5 A\n7 8 9 Pt Reyes 2\n",
    "aligned names in front": "the site  x  y  zinc\n" + rows("St {k}  {0}  {1}  {2}"),
    "a note that some rows leave out": "x,y,zinc,note\n" + BODY.replace("0.5", "0.5,wet"),
    "a total": "id,x,y,zinc\n" + rows("s{k},{0},{1},{2}") + "Total,362104.5,8.75,1031.5\n",
    "a total in a number's place": CLEAN + "Total,,1031.5\nMean,2.9,343.8\n",
    "a sum": "id,x,y,zinc\n" + rows("s{k},{0},{1},{2}") + "Sum of all,362104.5,8.75,1031.5\n",
    "a subtotal": "id,x,y,zinc\n" + rows("s{k},{0},{1},{2}").replace("s3", "A Total,,,1022.5\ns3"),
    "pandas' numbers": "0,1,2\n" + rows("{0:.2f},{1:.2f},{2:.2f}"),
    "pandas' numbers and index": ",0,1,2\n" + rows("{k},{0},{1},{2}"),
    "a very long cell": "x,y,zinc,shape\n" + rows('{0},{1},{2},"' + "1 2, " * 30_000 + '"'),
    "thousands": 'x,y,zinc\n"181,072.5",-3.25,1022\n"181,025",4,0.5\n7,8,9\n',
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
    read = table("title\n\nx,y,z\n1,2,NA\n\n3,,4\n5,6,*\n7,8,inf\n#N/A,1,2\n1,2,3\n")
    bad = ~np.isfinite(samples(read)).all(1)
    assert read.where(bad) == "lines 4, 6, 7, 8, 9"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows of numbers"),
        (HEADER, "no rows of numbers"),
        (CLEAN + "1,2,<0.5\n", r"line 5: '<0.5' in column 'zinc' is not a number"),
        ("x,y,a,depth\n1,2,3,4 m\n5,6,7,(8)\n", "line 2: '4 m' in column 'depth'"),
        ("x,y,v,err\n0,0,1,0.1\n4,5,0.1\n0,3,2,0.1\n", "not 4 cells in line 3"),
        ("x,y,v,err\n0,0,1\n4,5,0.1\n", "Line 1 has 4 names, but the rows have 3"),
        ("lat lon sea temp\n1 2 3\n4 5 6\n", "Line 1 has 4 names.*--header none"),
        ("0,1,2\n4,0,5\n0,3,2\n", "--header none or --header 1"),
        ("1,2\n3,4\n\n" + CLEAN, "Line 1 holds numbers.*--skip 3"),
        ("ncols 2\nnrows 2\n1 2\n3 4\n", "an ASCII raster"),
        (CLEAN + "one,two,three\n" + BODY, "line 5: 'one'"),
        ("1,2,3x\n" + BODY, "line 1: '3x'"),
        ("x,y,z\n1,5,2,5,3\n4,5,6,5,7\n", "3 names, but the rows have 5"),
        (CLEAN + BODY * 200 + "1,2,3,4\n", "line 605"),
        ("x y z w\n1 2 3 4\n5 7 8\n", "not 4 cells in line 3"),
        ('x,y,z\n"1,250",2,3\n', "decimal mark or a thousands separator"),
        ("x;y;z\n0,5;2;3\n1.250;2;3\n", "confirm with --decimal ,"),
        ("x,y,höhe\n1,2,3\n".encode("cp1252"), "--encoding cp1252"),
        (CLEAN.encode("utf-16-le"), "--encoding utf-16"),
        ("x,X,y,z\n1,2,3,4\n", "'x', 'X', 'y' could all be"),
        ("lon,lat\n1,2\n", "no column of numbers left"),
    ],
)
def test_what_cannot_be_read_says_why(table, text, message):
    with pytest.raises(ValueError, match=message):
        samples(table(text))


def test_a_line_shaped_like_the_rows_is_never_a_title(table):
    body = "".join(f"{k % 70},{k % 9},{k / 7:.2f},{'YN'[k >= 120]}\n" for k in range(200))
    for header in ("age,dose,effect,smoker\n", ""):
        assert samples(table(header + body)).shape == (200, 3)


def test_rows_that_only_sound_like_totals_stay(table):
    kinds = "x,y,zinc,kind\n" + rows("{0},{1},{2},Total")
    np.testing.assert_array_equal(samples(table(kinds)), NUMBERS)
    np.testing.assert_array_equal(
        samples(table(rows("{0},{1},{2},n{k}").replace("n3", "Max"))), NUMBERS
    )


def test_a_total_needs_no_label(table):
    assert len(table(CLEAN + BODY + "724209,17.5,2063\n")) == 6


def test_the_options_that_say_where_the_table_is(table):
    np.testing.assert_array_equal(samples(table("1,2\n3,4\n" + CLEAN, skip=2)), NUMBERS)
    named = table("1,2\n2019,2020,2021\n" + BODY, header=2)
    assert (named.names, list(named.passed)) == (["2019", "2020", "2021"], [1])
    assert len(table("0,1,2\n" + BODY, header=0)) == 4
    np.testing.assert_array_equal(samples(table(BODY.replace(",", ":"), separator=":")), NUMBERS)


@pytest.mark.parametrize("row", ["TBD,TBD", "TBD,3", "3,TBD", "later,", "see,note", "(tbd),(tbd)"])
@pytest.mark.parametrize("form", ["x,y\n{}\n1,1\n2,2\n", "x,y\n1,1\n2,2\n{}\n", "1,1\n2,2\n{}\n"])
def test_a_query_with_words_for_coordinates_stays_a_row(table, form, row):
    assert len(table(form.format(row), queries=True)) == 3


def test_a_query_with_an_id_is_no_line_of_units(table):
    assert len(table("id,x,y\nq1,t/b,t/b\nq2,1,1\n", queries=True)) == 2


def test_runs_hold_the_same_rows_and_count_the_same_lines(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "RUN_BYTES", 500)
    path = tmp_path / "lines.xyz"
    path.write_text("Survey\nx y\n" + "Line 10\n1 2\n3 4\n" * 1000)
    runs = list(read_runs(path, Dialect()))
    assert len(runs) > 5
    assert list(np.concatenate([run.passed for run in runs])) == [1, *range(3, 3003, 3)]
    assert sum(map(len, runs)) == 2000


@pytest.mark.parametrize(
    ("suffix", "what"),
    [
        ("gpkg", "GeoPackage"),
        ("shp", "shapefile"),
        ("TIF", "GeoTIFF"),
        ("nc", "NetCDF"),
        ("geojson", "GeoJSON"),
    ],
)
def test_other_formats_are_named(tmp_path, suffix, what):
    with pytest.raises(ValueError, match=f"{what}.* Export"):
        read_table(tmp_path / f"survey.{suffix}", Dialect())


def test_npy(tmp_path):
    path = tmp_path / "survey.npy"
    for array in (np.array(NUMBERS), np.rec.fromrecords(NUMBERS, names=HEADER)):
        np.save(path, array)
        np.testing.assert_array_equal(samples(read_table(path, Dialect())), NUMBERS)
    np.save(path, np.array([{}]))
    with pytest.raises(ValueError, match=r"survey.npy: .*objects"):
        read_table(path, Dialect())
