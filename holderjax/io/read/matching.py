"""Which columns of a table of queries are the samples' coordinates."""

from collections.abc import Sequence
from dataclasses import replace

from holderjax.engine.names import (
    check_same_unit,
    east_first,
    geographic_pairs,
    position_pairs,
    same_names,
)
from holderjax.io.read.columns import Columns, Schema, backward_columns, globe_roles
from holderjax.io.read.geometry import (
    declared_crs,
    geometry_column,
    is_geographic_crs,
    with_coordinates,
)
from holderjax.io.read.kinds import described, find, holds_whole_numbers, measured, spelling_of
from holderjax.io.read.table import Table


def _by_name(queries: Table, names: list[str], samples: Schema, on_sphere: bool) -> list[int]:
    """On the sphere, any one longitude and latitude will do."""
    pairs = geographic_pairs(names) if on_sphere else []
    same = samples.has_header and all(name in queries.names for name in samples.coords)
    if len(pairs) == 1 and not same:
        return [pairs[0].east, pairs[0].north]
    wanted = zip(samples.coords, samples.meant, strict=True)
    return [find(queries, own if same_names(own, names) else meant, names) for own, meant in wanted]


def _by_position(queries: Table, samples: Schema) -> list[int]:
    numeric, count = measured(queries), len(samples.positions)
    if len(numeric) == count:  # in the order of the samples' file
        return [numeric[sorted(samples.positions).index(k)] for k in samples.positions]
    # A file like the samples' own, unless a column of ids may stand in front.
    alike = len(queries.names) == samples.width and not (queries.has_header or samples.has_header)
    if alike and not holds_whole_numbers(queries, 0):
        return samples.positions
    raise LookupError(
        f"{queries.path} has {len(numeric)} columns of numbers, and the samples have {count} "
        "coordinates, so they cannot be matched by position."
    )


def _has_names_for(names: list[str], samples: Schema) -> bool:
    on_globe = samples.geographic and bool(geographic_pairs(names))
    return on_globe or all(same_names(name, names) for name in samples.meant)


def match(
    queries: Table,
    samples: Schema,
    coords: Sequence[str] = (),
    on_sphere: bool = False,
    middle: float | None = None,
) -> Columns:
    """Those that were named; or else by name if both files have names, and by position if not."""
    names, geometry, crs = described(queries), None, None
    wanted = samples._replace(described=list(coords)) if coords else samples
    if not _has_names_for(names, wanted) and not any(map(str.isdecimal, coords)):
        geometry = geometry_column(queries) if position_pairs(wanted.meant[:2]) else None
    if geometry is not None:
        queries, crs = with_coordinates(queries, geometry), declared_crs(queries)
        names = [*names, *queries.names[len(names) :]]
    both_in_degrees = samples.geographic and is_geographic_crs(crs)
    if crs and samples.crs and crs != samples.crs and not both_in_degrees:
        raise ValueError(
            f"{queries.path} is in {crs[:40]}, but the samples are in {samples.crs[:40]}. "
            "Reproject one of them."
        )
    on_sphere = on_sphere or samples.geographic
    on_globe = on_sphere and geographic_pairs(names)
    try:
        if coords:
            axes = [find(queries, name, names) for name in coords]
            axes = [axes[k] for k in east_first([names[k] for k in axes])]
        elif on_globe or (queries.has_header and samples.has_header):
            axes = _by_name(queries, names, samples, on_sphere)
        else:
            axes = _by_position(queries, samples)
    except LookupError as error:
        raise ValueError(
            f"{error} Name its coordinates with {queries.dialect.option('coords')}."
        ) from None
    if len(set(axes)) != len(samples.coords):
        raise ValueError(
            f"The samples have {len(samples.coords)} coordinates, so "
            f"{queries.dialect.option('coords')} must name as many different columns."
        )
    for k, meant in zip(axes, samples.meant, strict=True):
        check_same_unit(names[k], meant)
    roles = globe_roles(axes, samples.meant, on_sphere)
    columns = Columns(queries.names, axes, None, spelling_of(queries, axes), geometry, roles)
    backwards = backward_columns(roles, names) if samples.described else frozenset()
    return replace(columns, backwards=backwards, middle=middle)
