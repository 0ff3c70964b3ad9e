"""From a file to queries for some samples."""

from holderjax.cli.options import Querying, Reading, words
from holderjax.cli.reading import Tally
from holderjax.engine.names import geographic_pairs
from holderjax.io.read.columns import Schema
from holderjax.io.read.matching import match
from holderjax.io.read.table import Table
from holderjax.learn.dataset import Dataset


def query_options(reading: Reading, own: Querying, only_table: bool) -> Querying:
    """Beside a saved model the queries are the only table, so the plain options mean them."""
    if not only_table:
        return own
    return Querying(
        query_coords=own.query_coords or ",".join(reading.coords or ()),
        query_separator=own.query_separator or reading.separator,
        query_header=own.query_header or reading.header,
        query_skip=own.query_skip or reading.skip,
    )


def tally_of_queries(first: Table, options: Querying, schema: Schema, samples: Dataset) -> Tally:
    """Beside further coordinates, -115 and 245 are made the one longitude that they are."""
    middle, pairs = None, geographic_pairs(schema.meant)
    if len(pairs) == 1 and len(schema.coords) > 2:
        longitudes = samples.points[:, pairs[0].east]
        middle = float(longitudes.min() + longitudes.max()) / 2
    on_sphere = samples.geometry.metric == "great_circle"
    return Tally(first, match(first, schema, words(options.query_coords), on_sphere, middle))
