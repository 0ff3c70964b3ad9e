"""Which columns of a table are the samples. Where there are two readings, it refuses."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from holderjax.engine.names import (
    GEOGRAPHIC,
    Pair,
    east_first,
    is_ancillary,
    is_part_of_angle,
    meaning,
    position_pairs,
    same_names,
)
from holderjax.io.read.cells import SPACES
from holderjax.io.read.columns import Columns, Schema, backward_columns, globe_roles
from holderjax.io.read.geometry import declared_crs, geometry_column, with_coordinates
from holderjax.io.read.kinds import (
    counts_rows,
    described,
    find,
    holds_whole_numbers,
    is_label,
    measured,
    spelling_of,
)
from holderjax.io.read.table import SAMPLED_ROWS, Table, holds_text

FEW_ROWS = 4  # of three columns. So few go 1, 2, 3 by chance.


def _unclear(table: Table, cause: str, options: str = "--coords and --value") -> ValueError:
    return ValueError(f"{table.path}: {cause}. Say which columns to use, with {options}.")


def _listed(table: Table, columns: Sequence[int]) -> str:
    return ", ".join(repr(table.names[k]) for k in columns)


def _same_places(table: Table, first: Pair, second: Pair) -> bool:
    """Whether one pair is nearly a linear map of the other, as a projection is."""
    columns = [*first[:2], *second[:2]]
    head = replace(table, columns=[cells[:SAMPLED_ROWS] for cells in table.columns])
    spelling = head.spelling(columns)
    roles = [role if pair.geographic else None for pair in (first, second) for role in GEOGRAPHIC]
    data = np.column_stack(
        [head.numbers(k, spelling, r) for k, r in zip(columns, roles, strict=True)]
    )
    data = data[np.isfinite(data).all(1)]
    data = data - data.mean(0) if len(data) else data
    left = data[:, 2:] - data[:, :2] @ np.linalg.lstsq(data[:, :2], data[:, 2:])[0]
    return bool((left**2).sum() <= 0.1 * (data[:, 2:] ** 2).sum())


def _named_position(table: Table, names: list[str], value: int | None) -> list[Pair]:
    """The pair of columns that is the position, and then any others that say the same."""
    pairs = position_pairs(["" if k == value else name for k, name in enumerate(names)])
    if len(pairs) > 1:
        pairs = [pair for pair in pairs if all(map(table.is_numeric, pair[:2]))] or pairs
    columns = [k for pair in pairs for k in pair[:2]]
    if any(map(is_part_of_angle, names)) and any(pair.geographic for pair in pairs):
        cause = "its degrees and minutes seem to be in separate columns, which you must add up"
        raise _unclear(table, cause, "--coords")
    if len(pairs) > 1 and pairs[0].qualified and not pairs[0].geographic:
        return []  # the components of several vectors are features
    distinct = len(set(columns)) == len(columns) and not any(p.qualified for p in pairs[1:])
    if not (distinct and all(_same_places(table, pairs[0], other) for other in pairs[1:])):
        raise _unclear(table, f"{_listed(table, sorted(set(columns)))} could all be coordinates")
    return pairs


def _without_counters(table: Table, columns: list[int], needed: int) -> list[int]:
    """A column that counts the rows is no data, unless there would be too few without it."""
    rest = [k for k in columns if not counts_rows(table, k)]
    if len(rest) >= needed:
        return rest
    if len(columns) > len(rest) == 2 and len(table) > FEW_ROWS:
        counters = _listed(table, [k for k in columns if k not in rest])
        raise _unclear(table, f"{counters} counts the rows, so it may be an id or a coordinate")
    return columns


def _check_no_number_ends_a_name(table: Table, numeric: list[int]) -> None:
    if table.separator != SPACES or table.has_header or len(numeric) <= 3:
        return
    for k in numeric:
        if k and not table.is_numeric(k - 1) and holds_whole_numbers(table, k):
            raise _unclear(
                table, f"the numbers in column {k + 1} may belong to the name before them"
            )


def _default_value(table: Table, candidates: list[int], placed: bool) -> int:
    if not candidates:
        names = _listed(table, range(len(table.names)))
        raise _unclear(table, f"there is no column of numbers left for the values, among {names}")
    for k in range(candidates[-1] + 1, len(table.names)):
        if holds_text(table.columns[k]) and not table.sample(k) and not is_label(table, k):
            raise _unclear(table, f"its column {table.names[k]!r} is empty", "--value")
    if placed and len(candidates) > 1 and is_ancillary(table.names[candidates[-1]]):
        raise _unclear(table, f"the value could be any of {_listed(table, candidates)}", "--value")
    return candidates[-1]


def _by_position(
    table: Table, names: list[str], pairs: list[Pair], value: int | None, own: int
) -> list[int]:
    """The coordinates and then the value, where the names give a position."""
    pair, taken = pairs[0], {k for pair in pairs for k in pair[:2]}
    others = [k for k in measured(table) if k not in taken]
    others = [k for k in others if k < own] or others  # a geometry's z is the last resort
    others = _without_counters(table, others, 1)
    value = _default_value(table, others, True) if value is None else value
    height = "z", meaning(names[pair.east]).qualifier
    heights = [k for k in others if meaning(names[k])[:2] == height and k < value]
    axes = [pair.east, pair.north, *heights[:1]]
    if pair.qualified and not pair.geographic and set(others) - {*axes, value}:
        cause = f"{_listed(table, axes)} could be a position, or features like the other columns"
        raise _unclear(table, cause, "--coords")
    return [*axes, value]


def _by_order(table: Table, value: int | None) -> list[int]:
    numeric = [k for k in measured(table) if k != value]
    numeric = _without_counters(table, numeric, 3 if value is None else 2)
    _check_no_number_ends_a_name(table, numeric)
    value = _default_value(table, numeric, False) if value is None else value
    return [*(k for k in numeric if k != value), value]


def _check_units(table: Table, schema: Schema) -> None:
    units = [meaning(name).unit for name in schema.meant]
    if schema.geographic and (odd := set(units) - {None, "degrees"}):
        raise ValueError(
            f"{table.path}: its longitude and latitude are in {odd.pop()}. Convert them to degrees."
        )


def select(
    table: Table, coords: Sequence[str] = (), value: str | None = None, on_sphere: bool = False
) -> tuple[Columns, Schema]:
    """The columns that were named, and for the others those that the table leaves."""
    own, names, geometry = len(table.names), described(table), None
    found = all(same_names(name, names) or name.isdecimal() for name in coords)
    if not (found if coords else position_pairs(names)):
        geometry = geometry_column(table)
    if geometry is not None:
        table = with_coordinates(table, geometry)
        names = [*names, *table.names[own:]]
    try:
        chosen = None if value is None else find(table, value, names)
        axes = [find(table, name, names) for name in coords]
    except LookupError as error:
        raise ValueError(str(error)) from None
    if coords:
        axes = [axes[k] for k in east_first([names[k] for k in axes])]
        if chosen is None:
            rest = _without_counters(table, [k for k in measured(table) if k not in axes], 1)
            chosen = _default_value(table, rest, bool(position_pairs([names[k] for k in axes])))
    else:
        pairs = _named_position(table, names, chosen)
        if pairs and own == len(names) == 2 and meaning(names[pairs[0].east]).role == "x":  # y(x)
            *axes, chosen = pairs[0][:2]
        elif pairs:
            *axes, chosen = _by_position(table, names, pairs, chosen, own)
        else:
            *axes, chosen = _by_order(table, chosen)
    if not axes or len({*axes, chosen}) <= len(axes):
        raise _unclear(table, "the coordinates and the value must be different columns")
    meant = [names[k] for k in axes]
    crs = declared_crs(table) if geometry is not None else None
    labels = [table.names[k].strip() for k in (*axes, chosen)]
    schema = Schema(labels[:-1], labels[-1], table.has_header, axes, own, meant, crs)
    _check_units(table, schema)
    roles = globe_roles(axes, meant, on_sphere)
    spelling = spelling_of(table, [*axes, chosen])
    columns = Columns(table.names, axes, chosen, spelling, geometry, roles)
    return replace(columns, backwards=backward_columns(roles, names)), schema
