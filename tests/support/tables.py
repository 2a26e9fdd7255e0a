from dataclasses import fields

import numpy as np

from whichroad.messages.table import Table


def assert_same(actual, expected, name=""):
    """Two tables, or two batches of routes, hold the same values."""
    for spec in fields(expected):
        got, wanted = getattr(actual, spec.name), getattr(expected, spec.name)
        if isinstance(wanted, Table):
            assert_same(got, wanted, f"{spec.name}.")
        else:
            np.testing.assert_array_equal(got, wanted, err_msg=name + spec.name, strict=True)
