import re

import numpy as np
import pytest

from tests.io.read.dialects import random_table
from tests.io.read.support import samples


@pytest.mark.parametrize("count", [300, pytest.param(5000, marks=pytest.mark.slow)])
def test_random_dialects_are_read_exactly_or_refused(table, count):
    refusals = []
    for seed in range(count):
        written = random_table(seed)
        try:
            read = table(written.text)
            found = samples(read)
        except ValueError as error:
            refusals.append(str(error))
            continue
        np.testing.assert_array_equal(found, written.numbers, f"seed {seed}")
        assert list(read.places) == written.lines, seed

        # Any other line with something on it is the header, or is counted as passed over.
        starts = [n for n, line in enumerate(written.text.split("\n"), 1) if re.search(r"\w", line)]
        continued = written.text.count('"a\nb') + written.text.count('"a\r\nb')
        left = set(starts) - {*read.places, *read.passed}
        assert len(left) == read.has_header + continued, seed
    print(f"{count - len(refusals)} read exactly, {len(refusals)} refused")
    assert len(refusals) < 0.05 * count
    assert all(re.search(r" --\w+|Quote cells", message) for message in refusals)
