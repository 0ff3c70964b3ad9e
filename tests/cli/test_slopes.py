import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest


def test_rows_are_those_of_the_file(command):
    Path("d.csv").write_text("title\nt,id,level\n0,a,0\n1,b,\n\n2,c,1\n3,d,9\n5,e,2\n")
    outcome = command("slopes d.csv -o s.csv -o s.nc -o s.png --top 2 --json")
    summary = json.loads(outcome.out)
    assert (summary["mean"], summary["max"]) == (5.625, 8)
    assert summary["steepest"][0] == {
        "row": 3,
        "line": 6,
        "value": 1,
        "slope": 8,
        "neighbour": 4,
        "neighbour_value": 9,
    }
    assert summary["suspects"][0] == {
        "row": 4,
        "line": 7,
        "value": 9,
        "neighbours_median": 1,
        "residual": 8,
    }
    table = pd.read_csv("s.csv")
    assert list(table.id) == list("abcde") and list(table.neighbour) == [4, 0, 4, 3, 4]
    np.testing.assert_allclose(table.slope, [3, np.nan, 8, 8, 3.5])
    assert "Suspects" in command("slopes d.csv").out


def test_constant_values_have_nothing_to_list(command):
    Path("d.csv").write_text("x,y,z\n0,0,1\n1,1,1\n")
    assert command("slopes d.csv -o s.png").out.startswith(
        "Slope of z per unit of distance: mean 0"
    )


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.slow
def test_blunders_among_real_soundings_are_found(command, data, seed):
    table, rng = pd.read_csv(data / "baja_bathymetry.csv"), np.random.default_rng(seed)
    spoilt = rng.choice(len(table), 10, replace=False)
    table.loc[spoilt, "bathymetry_m"] += rng.choice([-5000, 5000], 10)
    table.to_csv("spoilt.csv", index=False)
    suspects = json.loads(command("slopes spoilt.csv --json").out)["suspects"]
    assert len(suspects) == 20
    assert set(spoilt + 1) <= {suspect["row"] for suspect in suspects}
