import pytest

from holderjax.io.read.margins import without_margins
from holderjax.io.read.reader import read_table
from holderjax.io.read.table import Dialect


@pytest.fixture
def table(tmp_path):
    """Reads text as a file of samples, or of queries."""

    def read(text, queries=False, **options):
        path = tmp_path / "survey.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        found = read_table(path, Dialect(**options))
        return found if queries else without_margins(found)

    return read
