"""Generate issuers and their outstanding instruments."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hermes_pipelines.sample import identifiers
from hermes_pipelines.sample import vocabulary as words
from hermes_pipelines.sample.instrument_kinds import INSTRUMENT_KINDS, IssuerGroup
from hermes_pipelines.sample.rng import KeyedRandom, NumpyArray
from hermes_pipelines.sample.string_arrays import (
    StringArray,
    choose_where,
    concat_strings,
    take_cyclic,
)

# Indexed by group: N-PORT issuer category, issuers per unit of market scale, minimum count.
_CATEGORIES = ("CORP", "CORP", "MUN", "UST", "NUSS", "USGSE", "RF", "OTHER", "OTHER")
_ISSUERS_PER_SCALE_UNIT = np.array([5.0, 3.0, 2.0, 0.01, 0.03, 0.3, 0.3, 0.5, 0.8])
_MIN_ISSUER_COUNTS = np.array([30, 20, 20, 3, 10, 2, 12, 6, 10])
DEALER_COUNT = 14


@dataclass(frozen=True)
class SampleIssuers:
    """Parallel arrays with one element per issuer.

    Within a group, the largest and most widely held issuers come first.
    """

    group: NumpyArray
    rank: NumpyArray
    country: NumpyArray
    industry: NumpyArray
    name: StringArray
    category: StringArray
    lei: StringArray
    ticker: StringArray


@dataclass(frozen=True)
class SampleInstruments:
    """Parallel arrays with one element per instrument, sorted by kind.

    An instrument is a security and the successors that replace it.
    """

    kind: NumpyArray
    issuer: NumpyArray
    issue_number: NumpyArray
    """Distinguishes the instruments of one issuer."""


def generate_issuers(rng: KeyedRandom, positions_per_quarter: int) -> SampleIssuers:
    """Generate issuers, scaling sublinearly: 5 million positions share 250,000 securities."""
    counts = np.maximum(
        _ISSUERS_PER_SCALE_UNIT * positions_per_quarter**0.56, _MIN_ISSUER_COUNTS
    ).astype(np.int64)
    group, rank = expand_counts(counts)
    issuer = np.arange(len(group))
    foreign_country_count = len(words.COUNTRIES) - 1
    country = np.select(
        [
            np.isin(group, [IssuerGroup.FOREIGN_COMPANY, IssuerGroup.CURRENCY_DEALER]),
            group == IssuerGroup.SOVEREIGN,
            (group == IssuerGroup.DEALER) & (rank % 4 == 3),
        ],
        [
            1
            + (foreign_country_count * rng.draw_uniform("country", issuer) ** 1.6).astype(np.int64),
            1 + rank % foreign_country_count,
            1 + rank // 4 % 4,
        ],
    )
    # A government or bank spans several issuers, since one CUSIP prefix has limited capacity.
    entity = (issuer - rank) + np.select(
        [
            np.isin(group, [IssuerGroup.TREASURY, IssuerGroup.AGENCY]),
            group == IssuerGroup.SOVEREIGN,
        ],
        [0, rank % foreign_country_count],
        np.where(group >= IssuerGroup.DEALER, rank % DEALER_COUNT, rank),
    )
    industry = rng.draw_integer(len(words.INDUSTRIES), "industry", issuer)
    has_no_lei = rng.draw_bernoulli(
        np.where(group == IssuerGroup.MUNICIPALITY, 0.7, 0.1), "no LEI", entity
    )
    return SampleIssuers(
        group,
        rank,
        country,
        industry,
        name=_generate_names(rng, group, entity, country, industry),
        category=take_cyclic(_CATEGORIES, group),
        lei=choose_where(has_no_lei, "N/A", identifiers.generate_leis(entity)),
        ticker=identifiers.generate_tickers(entity),
    )


def generate_instruments(issuers: SampleIssuers) -> SampleInstruments:
    kinds, issuer_indexes, issue_numbers = [], [], []
    next_issue_number = dict.fromkeys(IssuerGroup, 0)
    for index, kind in enumerate(INSTRUMENT_KINDS.values()):
        members = np.flatnonzero(issuers.group == kind.group)[:: kind.issuer_stride]
        kinds.append(np.full(len(members) * kind.per_issuer, index))
        issuer_indexes.append(np.repeat(members, kind.per_issuer))
        issue_numbers.append(
            np.tile(np.arange(kind.per_issuer) + next_issue_number[kind.group], len(members))
        )
        next_issue_number[kind.group] += kind.per_issuer
    return SampleInstruments(
        np.concatenate(kinds), np.concatenate(issuer_indexes), np.concatenate(issue_numbers)
    )


def expand_counts(counts: NumpyArray) -> tuple[NumpyArray, NumpyArray]:
    """Return group indexes and offsets: counts [2, 3] give [0 0 1 1 1] and [0 1 0 1 2]."""
    group_index = np.repeat(np.arange(len(counts)), counts)
    return group_index, np.arange(len(group_index)) - (np.cumsum(counts) - counts)[group_index]


def _generate_names(
    rng: KeyedRandom,
    group: NumpyArray,
    entity: NumpyArray,
    country: NumpyArray,
    industry: NumpyArray,
) -> StringArray:
    proper_noun = words.generate_proper_nouns(entity + rng.draw_integer(60_000, "first name", 0))
    industry_word = take_cyclic([entry.company_word for entry in words.INDUSTRIES], industry)
    suffix = take_cyclic([entry.company_suffix for entry in words.COUNTRIES], country)
    company = concat_strings(proper_noun, " ", industry_word, " ", suffix)
    names_by_group = {
        IssuerGroup.COMPANY: company,
        IssuerGroup.FOREIGN_COMPANY: company,
        IssuerGroup.MUNICIPALITY: _generate_municipal_names(rng, entity, proper_noun),
        IssuerGroup.TREASURY: "United States Treasury",
        IssuerGroup.SOVEREIGN: concat_strings(
            "Government of ", take_cyclic([entry.name for entry in words.COUNTRIES], country)
        ),
        IssuerGroup.AGENCY: concat_strings(proper_noun, " Home Mortgage Association"),
        IssuerGroup.FUND: concat_strings(proper_noun, " Index Portfolio"),
        IssuerGroup.DEALER: concat_strings(proper_noun, " Securities LLC"),
        IssuerGroup.CURRENCY_DEALER: concat_strings(proper_noun, " Bank, N.A."),
    }
    return pc.choose(
        pa.array(group), *(names_by_group[issuer_group] for issuer_group in IssuerGroup)
    )


def _generate_municipal_names(
    rng: KeyedRandom, entity: NumpyArray, town: StringArray
) -> StringArray:
    """Generate names with the state in full, abbreviated or omitted, as real filers do.

    N-PORT has no field for the state.
    """
    state = rng.draw_integer(len(words.STATES), "state", entity)
    state_name = take_cyclic([name for name, _ in words.STATES], state)
    state_code = take_cyclic([code for _, code in words.STATES], state)
    purpose = rng.draw_integer(1000, "purpose", entity)
    local_name = concat_strings(
        town, " ", state_code, " ", take_cyclic(words.LOCAL_PURPOSES, purpose)
    )
    name_variants = [
        concat_strings(
            pc.ascii_upper(state_name), " ST ", take_cyclic(words.STATE_AGENCIES, purpose)
        ),
        local_name,
        local_name,
        pc.ascii_upper(local_name),
        concat_strings("City of ", town, ", ", state_name),
        concat_strings(town, " County ", state_name, " School District"),
        concat_strings(town, " Regional Transit Authority"),
    ]
    return pc.choose(
        pa.array(rng.draw_integer(len(name_variants), "spelling", entity)), *name_variants
    )
