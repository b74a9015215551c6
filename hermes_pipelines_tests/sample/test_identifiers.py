"""Test generated identifiers with independent validators, verified on real identifiers."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hermes_pipelines.sample import identifiers
from hermes_pipelines.sample.string_arrays import format_decimals
from hermes_pipelines.sample.vocabulary import COUNTRY_CODES, generate_proper_nouns


def convert_to_digits(code):
    return "".join(str(int(character, 36)) for character in code)


def has_valid_luhn_sum(values):
    doubled = [value * (1 + index % 2) for index, value in enumerate(reversed(values))]
    return sum(value // 10 + value % 10 for value in doubled) % 10 == 0


def is_cusip(code):
    return len(code) == 9 and has_valid_luhn_sum([int(character, 36) for character in code])


def is_isin(code):
    return len(code) == 12 and has_valid_luhn_sum([int(digit) for digit in convert_to_digits(code)])


def is_lei(code):
    return len(code) == 20 and int(convert_to_digits(code)) % 97 == 1


def test_validators_accept_real_identifiers_and_reject_typos():
    assert is_cusip("49151FGH7") and not is_cusip("49151FGH8")
    assert is_isin("US49151FGH73") and not is_isin("US49151FGH74")
    assert is_lei("9R7GPTSO7KV3UQJZQ078") and not is_lei("9R7GPTSO7KV3UQJZQ087")


@given(st.integers(0, 2_000_000), st.integers(0, 32), st.integers(0, 99), st.integers(0, 10))
def test_generated_identifiers_have_valid_check_digits(issuer, issue_number, generation, country):
    cusip = identifiers.generate_cusips(*np.array([[issuer], [issue_number], [generation]]))
    isin = identifiers.generate_isins(COUNTRY_CODES, np.array([country]), cusip)
    assert is_cusip(identifiers.format_codes(cusip)[0].as_py())
    assert is_isin(identifiers.format_codes(isin)[0].as_py())
    assert is_lei(identifiers.generate_leis(np.array([issuer]))[0].as_py())


def test_generated_identifiers_and_names_are_unique():
    issuer = np.arange(60_000)
    cusips = identifiers.format_codes(identifiers.generate_cusips(issuer, 0 * issuer, 0 * issuer))
    names = generate_proper_nouns(issuer)
    for column in (
        cusips,
        identifiers.generate_leis(issuer),
        identifiers.generate_tickers(issuer),
        names,
    ):
        assert len(column.unique()) == len(issuer)


@given(st.integers(-(10**14), 10**14))
def test_format_decimals_uses_fixed_point_notation(cents):
    assert format_decimals(np.array([cents / 100, np.nan])).to_pylist() == [
        f"{cents / 100:.2f}",
        None,
    ]
