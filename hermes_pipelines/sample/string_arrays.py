"""Vectorized helpers that build Arrow string arrays."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hermes_pipelines.sample.rng import NumpyArray

StringArray: TypeAlias = pa.Array


def concat_strings(*parts: StringArray | str) -> StringArray:
    return pc.binary_join_element_wise(*parts, "")


def take_cyclic(values: Sequence[str | None], index: NumpyArray) -> StringArray:
    """Return the value at each `index`, modulo the length of `values`."""
    return pa.array(values, pa.string()).take(index % len(values))


def choose_where(
    condition: NumpyArray,
    if_true: StringArray | str | None,
    if_false: StringArray | str | None = None,
) -> StringArray:
    return pc.if_else(condition, if_true, if_false)


def format_yes_no(condition: NumpyArray) -> StringArray:
    return choose_where(condition, "Y", "N")


def format_integers(numbers: NumpyArray, width: int = 1) -> StringArray:
    return pc.ascii_lpad(pa.array(numbers).cast(pa.string()), width, "0")


def format_decimals(numbers: NumpyArray, precision: int = 2) -> StringArray:
    """Format without an exponent, which the SEC's schema forbids. NaN becomes null."""
    is_missing = np.isnan(numbers)
    scaled = np.rint(np.where(is_missing, 0, numbers) * 10**precision).astype(np.int64)
    padded = format_integers(np.abs(scaled), precision + 1)
    sign = pc.take(pa.array(["", "-"]), pa.array((scaled < 0).view(np.int8), mask=is_missing))
    return concat_strings(sign, pc.binary_replace_slice(padded, -precision, -precision, "."))


def format_dates(days: pa.Array, pattern: str) -> StringArray:
    """Format `days` in upper case, formatting each distinct date only once."""
    distinct = days.dictionary_encode()
    formatted = [day.strftime(pattern).upper() for day in distinct.dictionary.to_pylist()]
    return pa.array(formatted, pa.string()).take(distinct.indices)
