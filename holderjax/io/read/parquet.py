"""Parquet files, and folders of them, a run of rows at a time."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from holderjax.io.read.table import Dialect, Table


def _in_natural_order(name: str) -> list[int | str]:
    """So that part.2 comes before part.10."""
    return [int(part) if k % 2 else part for k, part in enumerate(re.split(r"(\d+)", name))]


def _batches(path: Path, size: int) -> Iterator[pa.RecordBatch]:
    if not path.is_dir():
        with path.open("rb") as source:
            file = parquet.ParquetFile(source, pre_buffer=False, buffer_size=2**20)
            step = max(size // (8 * len(file.schema_arrow)), 1)
            whole = step >= file.metadata.num_rows
            yield from [file.read()] if whole else file.iter_batches(step)
        return
    from pyarrow import dataset

    folder = dataset.dataset(path, format="parquet", partitioning="hive")
    parts = sorted(folder.get_fragments(), key=lambda part: _in_natural_order(part.path))
    step = max(size // (8 * max(len(folder.schema), 1)), 1)
    if parts and step >= folder.count_rows():
        yield pa.concat_tables([part.to_table(folder.schema) for part in parts])
        return
    for part in parts:
        yield from part.to_batches(folder.schema, batch_size=step, batch_readahead=1)


def parquet_runs(path: Path, dialect: Dialect, size: int) -> Iterator[Table]:
    start = 1
    for run in filter(len, _batches(path, size)):
        metadata = run.schema.metadata or {}
        index = json.loads(metadata.get(b"pandas", "{}")).get("index_columns", [])
        labels = [k for k, name in enumerate(run.schema.names) if name in index]
        columns = [c.combine_chunks() if isinstance(c, pa.ChunkedArray) else c for c in run.columns]
        places = start + np.arange(len(run))
        yield Table(
            path,
            run.schema.names,
            columns,
            places,
            "row",
            True,
            dialect,
            index=labels,
            metadata=metadata,
        )
        start += len(run)
    if start == 1:
        raise ValueError("There are no rows.")
