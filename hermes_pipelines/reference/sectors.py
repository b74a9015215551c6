"""Map providers' sector and industry names to the 11 GICS sectors in `sectors.toml`."""

import re
import tomllib
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple


class _SectorMapping(NamedTuple):
    canonical_name: str
    sector: str | None
    is_industry: bool
    is_broad: bool = False


def _normalize_name(name: str) -> str:
    return re.sub(r"\band\b|[\W_]", "", name.casefold())


@cache
def _load_config() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


def _list_sector_configs() -> list[tuple[str, dict[str, list[str]]]]:
    return [(key, value) for key, value in _load_config().items() if isinstance(value, dict)]


@cache
def _load_mappings() -> dict[str, _SectorMapping]:
    mappings = [_SectorMapping(name, None, True) for name in _load_config()["mixed"]]
    for sector, names in _list_sector_configs():
        mappings += [_SectorMapping(name, sector, True) for name in names["industries"]]
        mappings += [_SectorMapping(name, sector, False) for name in [sector, *names["aliases"]]]
        mappings += [
            _SectorMapping(name, sector, name in names["industries"], is_broad=True)
            for name in names["broad_aliases"]
        ]
    return {_normalize_name(mapping.canonical_name): mapping for mapping in mappings}


def list_name_words() -> list[tuple[str, str]]:
    """List (word, sector) for each word in a company's name that suggests a sector."""
    return [
        (word, sector) for sector, names in _list_sector_configs() for word in names["name_words"]
    ]


def list_industry_vintages() -> list[tuple[str, int]]:
    """List (industry, vintage): 1 if the last GICS revision introduced it, -1 if it retired it."""
    return [
        (industry, vintage)
        for key, vintage in (("introduced", 1), ("retired", -1))
        for industry in _load_config()[key]
    ]


@lru_cache(maxsize=4096)
def _find_mapping(name: str) -> _SectorMapping | None:
    """Look up `name`, falling back to its prefix for Yahoo names like "Banks - Regional"."""
    prefix = re.split(r" - |\u2014", name)[0]
    return _load_mappings().get(_normalize_name(name)) or _load_mappings().get(
        _normalize_name(prefix)
    )


def classify_sector(sector: str, industry: str) -> tuple[str | None, str | None]:
    """Return the GICS sector and the provider's industry.

    Either argument may hold a sector name or an industry name.
    """
    sector_mapping, industry_mapping = _find_mapping(sector), _find_mapping(industry)
    if sector_mapping and sector_mapping.is_broad and industry_mapping:
        sector_mapping = industry_mapping
    gics_sector = next(
        (
            mapping.sector
            for mapping in (sector_mapping, industry_mapping)
            if mapping and mapping.sector
        ),
        None,
    )
    if not industry and (not sector_mapping or sector_mapping.is_industry):
        industry, industry_mapping = sector, sector_mapping
    if industry_mapping and _normalize_name(industry_mapping.canonical_name) == _normalize_name(
        industry
    ):
        # Use the canonical name, so that "OIL AND GAS" and "Oil & Gas" group together.
        industry = industry_mapping.canonical_name
    return gics_sector, industry or None
