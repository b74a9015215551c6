"""Generate tickers, and CUSIPs, ISINs and LEIs with valid check digits.

Codes are matrices with one row per identifier and one base-36 value per character.
"""

import numpy as np
import pyarrow as pa

from hermes_pipelines.sample.rng import NumpyArray
from hermes_pipelines.sample.string_arrays import StringArray

_CHARACTERS = np.frombuffer(b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ", np.uint8)
_DIGITS = np.arange(10, dtype=np.uint8)
_LETTERS = np.arange(10, 36, dtype=np.uint8)
_ALPHANUMERIC_WITHOUT_I_O = np.delete(np.arange(36, dtype=np.uint8), [18, 24])
_HASH_MULTIPLIER = 7_368_787  # prime, so it scatters consecutive values without collisions
_LUHN_DOUBLED = np.array([0, 2, 4, 6, 8, 1, 3, 5, 7, 9], np.uint8)  # digit sum of 2 * digit


def generate_cusips(
    issuer: NumpyArray, issue_number: NumpyArray, generation: NumpyArray
) -> NumpyArray:
    """Encode six issuer characters and two issue characters. The first issue is `10`."""
    issuer_code = _encode_digits(
        (issuer + 1) * _HASH_MULTIPLIER, *[_DIGITS] * 4, *[_ALPHANUMERIC_WITHOUT_I_O] * 2
    )
    body = np.hstack(
        [
            issuer_code,
            _encode_digits(issue_number + 1, _ALPHANUMERIC_WITHOUT_I_O),
            _encode_digits(generation, _ALPHANUMERIC_WITHOUT_I_O),
        ]
    )
    weighted = body * np.array([1, 2] * 4, np.uint8)
    return _append_check_digit(body, (weighted // 10 + weighted % 10).sum(axis=1, dtype=np.int64))


def generate_isins(
    countries: list[str], country: NumpyArray, national_number: NumpyArray
) -> NumpyArray:
    prefixes = np.array([[int(letter, 36) for letter in code] for code in countries], np.uint8)
    body = np.hstack([prefixes[country], national_number])
    total = np.zeros(len(body), np.int64)
    is_doubled = np.ones(len(body), bool)
    for value in body.T[::-1]:  # Luhn from the right, where a letter counts as two digits
        tens, ones = np.divmod(value, 10)
        total += np.where(is_doubled, _LUHN_DOUBLED[ones] + tens, ones + _LUHN_DOUBLED[tens])
        is_doubled ^= tens == 0
    return _append_check_digit(body, total)


def generate_leis(entity: NumpyArray) -> StringArray:
    """Generate LEIs with the prefix 0000, which is assigned to no issuing organization."""
    serial = _encode_digits(
        (entity + 1) * (_HASH_MULTIPLIER * 99_991), *[_ALPHANUMERIC_WITHOUT_I_O] * 10
    )
    body = np.hstack([np.zeros((len(entity), 6), np.uint8), serial, serial[:, -1:-3:-1]])
    remainder = np.zeros(len(body), np.int64)
    for value in body.T:
        remainder = (remainder * np.where(value > 9, 100, 10) + value) % 97
    return format_codes(
        np.hstack([body, _encode_digits(98 - remainder * 100 % 97, _DIGITS, _DIGITS)])
    )


def generate_tickers(issuer: NumpyArray) -> StringArray:
    return format_codes(_encode_digits((issuer + 1) * _HASH_MULTIPLIER, *[_LETTERS] * 4))


def format_codes(codes: NumpyArray) -> StringArray:
    row_count, width = codes.shape
    characters = pa.py_buffer(np.ascontiguousarray(_CHARACTERS[codes]))
    return pa.Array.from_buffers(pa.binary(width), row_count, [None, characters]).cast(pa.string())


def _encode_digits(numbers: NumpyArray, *alphabets: NumpyArray) -> NumpyArray:
    """Encode `numbers` in mixed radix, with one alphabet per output column."""
    columns = []
    for alphabet in reversed(alphabets):
        numbers, digit = np.divmod(numbers, len(alphabet))
        columns.append(alphabet[digit])
    return np.column_stack(columns[::-1])


def _append_check_digit(body: NumpyArray, total: NumpyArray) -> NumpyArray:
    return np.hstack([body, _encode_digits(-total, _DIGITS)])
