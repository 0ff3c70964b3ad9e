"""Random tables, written in random dialects, with what a reader must find in each."""

import random
from typing import NamedTuple

import numpy as np

POSITIONS = [
    ("x", "y"),
    ("X (m)", "Y (m)"),
    ("Easting", "Northing"),
    ("POINT_X", "POINT_Y"),
    ("utm_east", "utm_north"),
    ("lon", "lat"),
    ("Longitude", "Latitude"),
    ("decimalLongitude", "decimalLatitude"),
    ("Lon_E", "Lat_N"),
    ("mlon", "mlat"),
]
FEATURES = [("a", "b"), ("age", "dose"), ("flow", "head"), ("p1", "p2", "p3")]
VALUES = ["zinc", "Depth (m)", "B_north", "v", "sea temp", "PM2.5", "höhe"]
TEXTS = {
    "Station": lambda r, k: f"St {r.randrange(1, 99)}",
    "site": lambda r, k: r.choice(["Alpha", "Big Hill", "Pt. Reyes 2", "N", "Y", "lat"]),
    "address": lambda r, k: f"{r.randrange(1, 300)} {r.choice(['High St', 'Rue du 8 Mai 1945'])}",
    "smoker": lambda r, k: r.choice("YN"),
    "remark": lambda r, k: r.choice(["", "ok", "wet; 2, 3 cm", 'a 5" pipe', "see | 4", "a\nb 1"]),
    "date": lambda r, k: f"2021-{r.randrange(1, 13):02}-{r.randrange(1, 29):02}",
    "sampled": lambda r, k: f"{r.randrange(1, 29):02}.03.2021 {r.randrange(24):02}:30",
    "id": lambda r, k: f"{r.randrange(10**4):04}",
    "tag": lambda r, k: f"{r.randrange(1, 99)}D{r.randrange(9)}",
    "k": lambda r, k: str(k + 1),
}
TITLES = [
    "Zinc survey",
    "Survey of 2024",
    "Block 7, leg 2; 14 May 2021",
    "Institute of Soils, 12 High St, 1017 Amsterdam",
    "Grids of 100 200 300 400 m",
    "Operator: N. N.",
    "",
]
COMMENTS = ["# made 2024-03-01, 12, 13", "# 1 2 3 4 5 6", "#", '# a "quote', "% units: m"]
MARKERS = ["Line 1000", "//Flight 3", "> Track 0", "> -Z10", "/=====", "# 4;5;6", ">", ""]
UNITS = [("m", "m", "ppm"), ("[m]", "[m]", "[nT]"), ("float", "float", "int"), ("9n", "9n", "8n")]
DEGREES = [("deg.", "deg.", "R_E"), ("degrees_east", "degrees_north", "K"), ("°", "°", "mg/kg")]


class Written(NamedTuple):
    text: str
    numbers: np.ndarray  # the coordinates, east first, and then the value
    lines: list[int]  # on which the rows start


def _spelled(r, size, decimal):
    """A column of cells, in one of the ways that programs format numbers."""
    form = r.choice(["{:.0f}", "{:.1f}", "{:.2f}", "{:.3f}", "{:.6f}", "{:.4g}", "{:.3e}", "{!r}"])
    return lambda: form.format(r.uniform(*size)).replace(".", decimal)


def _quoted(cell, separator, always):
    needs = any(mark in cell for mark in ('"', "\n", separator)) or (separator == " " and not cell)
    return '"' + cell.replace('"', '""') + '"' if always or needs else cell


def random_table(seed):
    r = random.Random(seed)
    separator = r.choice([",", ",", ";", "\t", "|", " ", " "])
    decimal = "," if r.random() < {",": 0.08, ";": 0.6}.get(separator, 0.2) else "."
    count, headed = r.choice([3, 5, 12, 40, 150]), r.random() < 0.85
    placed = headed and r.random() < 0.7
    coords = list(r.choice(POSITIONS if placed else FEATURES))
    geographic = "lon" in coords[0].lower()
    sizes = [(-80, 80) if geographic else r.choice([(0, 90), (-900, 900), (4e5, 6e5)])] * len(
        coords
    )
    names, sizes = [*coords, r.choice(VALUES)], [*sizes, r.choice([(0, 90), (-5e3, 5e3)])]
    makers = [_spelled(r, size, decimal) for size in sizes]
    columns = {
        name: [make() for _ in range(count)] for name, make in zip(names, makers, strict=True)
    }
    if count > 5 and r.random() < 0.3:
        gaps = ["NaN", "NA", "*"] + [""] * (separator != " ")
        columns[r.choice(names)][r.randrange(count)] = r.choice(gaps)
    numbers = [
        [float(c.replace(",", ".")) if c[-1:].isdigit() else np.nan for c in columns[name]]
        for name in names
    ]

    order = r.sample(names, len(names)) if placed else list(names)
    kinds = [name for name in TEXTS if headed or name != "id"]
    for name in r.sample(kinds, r.choice([0, 0, 1, 1, 2, 3])):
        columns[name] = [TEXTS[name](r, k) for k in range(count)]
        order.insert(r.choice([0, len(order), r.randrange(len(order))]), name)
    rows = [[columns[name][k] for name in order] for k in range(count)]
    top = [order] * headed
    if headed and r.random() < 0.3:
        east, north, own = r.choice(DEGREES if geographic else UNITS)
        units = dict.fromkeys(names, own) | {names[0]: east, names[1]: north}
        top.append([units.get(name, "-") for name in order])

    always, aligned = r.random() < 0.15, separator == " " and r.random() < 0.6
    bare = aligned and r.random() < 0.5  # text with spaces in it is left unquoted

    def written(cell):
        plain = bare and cell and not set(cell) & set('"\n')
        return cell if plain else _quoted(cell, separator, always)

    table = [[written(cell) for cell in row] for row in top + rows]
    if aligned:
        widths, pad = (
            [max(map(len, cells)) for cells in zip(*table, strict=True)],
            r.choice([str.rjust, str.ljust]),
        )
        lines = ["  ".join(map(pad, row, widths)) for row in table]
    else:
        joint = separator + " " * (separator in ",;|" and r.random() < 0.2)
        end = separator * (r.random() < 0.1)
        lines = [joint.join(row) + end for row in table]

    text = r.sample(TITLES, r.choice([0, 0, 0, 1, 3])) + r.sample(COMMENTS, r.choice([0, 0, 1, 3]))
    text += lines[: len(top)]
    starts, marker = [], r.choice(MARKERS) if r.random() < 0.3 else None
    for k, line in enumerate(lines[len(top) :]):
        text += [marker] * (marker is not None and k % 4 == 0)
        starts.append(sum(part.count("\n") + 1 for part in text) + 1)
        text.append(line)
    text += [r.choice(["Source: our own survey", "# end", "", "-----"])] * (r.random() < 0.2)
    whole = "\ufeff" * (r.random() < 0.1) + "\n".join(text) + "\n" * (r.random() < 0.9)
    return Written(whole.replace("\n", r.choice(["\n", "\n", "\r\n"])), np.array(numbers).T, starts)
