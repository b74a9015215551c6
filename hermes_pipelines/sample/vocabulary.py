"""Countries, industries and word lists for generated names."""

from typing import NamedTuple

from hermes_pipelines.sample.rng import NumpyArray
from hermes_pipelines.sample.string_arrays import StringArray, concat_strings, take_cyclic


class SampleCountry(NamedTuple):
    code: str
    name: str
    currency: str
    exchange_rate: float
    interest_rate: float
    typical_pe: float
    company_suffix: str


COUNTRIES = (
    SampleCountry("US", "United States", "USD", 1.0, 0.041, 24, "Inc"),
    SampleCountry("JP", "Japan", "JPY", 148.0, 0.012, 15, "Co Ltd"),
    SampleCountry("GB", "United Kingdom", "GBP", 0.78, 0.042, 14, "PLC"),
    SampleCountry("DE", "Germany", "EUR", 0.91, 0.026, 17, "AG"),
    SampleCountry("FR", "France", "EUR", 0.91, 0.026, 18, "SA"),
    SampleCountry("CA", "Canada", "CAD", 1.37, 0.033, 19, "Corp"),
    SampleCountry("CH", "Switzerland", "CHF", 0.87, 0.008, 21, "AG"),
    SampleCountry("AU", "Australia", "AUD", 1.52, 0.041, 19, "Ltd"),
    SampleCountry("KR", "South Korea", "KRW", 1370.0, 0.030, 12, "Co Ltd"),
    SampleCountry("IN", "India", "INR", 85.0, 0.066, 25, "Ltd"),
    SampleCountry("BR", "Brazil", "BRL", 5.5, 0.110, 9, "SA"),
)
CURRENCIES = [country.currency for country in COUNTRIES]
COUNTRY_CODES = [country.code for country in COUNTRIES]


class SampleIndustry(NamedTuple):
    sector: str
    name: str
    company_word: str


INDUSTRIES = (
    SampleIndustry("Information Technology", "Software", "Software"),
    SampleIndustry("Information Technology", "Semiconductors", "Microdevices"),
    SampleIndustry("Information Technology", "IT Services", "Systems"),
    SampleIndustry("Financials", "Banks", "Bancorp"),
    SampleIndustry("Financials", "Insurance", "Assurance Group"),
    SampleIndustry("Financials", "Capital Markets", "Capital Holdings"),
    SampleIndustry("Health Care", "Pharmaceuticals", "Pharmaceuticals"),
    SampleIndustry("Health Care", "Health Care Equipment", "Medical"),
    SampleIndustry("Consumer Discretionary", "Automobiles", "Motors"),
    SampleIndustry("Consumer Discretionary", "Hotels & Leisure", "Hotels & Resorts"),
    SampleIndustry("Industrials", "Machinery", "Industries"),
    SampleIndustry("Industrials", "Aerospace & Defense", "Aerospace"),
    SampleIndustry("Communication Services", "Media", "Media"),
    SampleIndustry("Communication Services", "Telecommunication", "Communications"),
    SampleIndustry("Consumer Staples", "Food Products", "Foods"),
    SampleIndustry("Energy", "Oil & Gas", "Oil & Gas"),
    SampleIndustry("Materials", "Chemicals", "Chemicals"),
    SampleIndustry("Utilities", "Electric Utilities", "Power & Light"),
    SampleIndustry("Real Estate", "Diversified REITs", "Properties"),
)

# Large borrowers are repeated to increase their sampling weight.
STATES = (
    *[("California", "CA")] * 4,
    *[("New York", "NY")] * 3,
    *[("Texas", "TX")] * 3,
    *[("Florida", "FL"), ("Illinois", "IL")] * 2,
    ("Kentucky", "KY"),
    ("Pennsylvania", "PA"),
    ("New Jersey", "NJ"),
    ("Massachusetts", "MA"),
    ("Ohio", "OH"),
    ("Washington", "WA"),
    ("Colorado", "CO"),
    ("Virginia", "VA"),
    ("West Virginia", "WV"),
    ("Georgia", "GA"),
    ("Michigan", "MI"),
    ("North Carolina", "NC"),
    ("Indiana", "IN"),
    ("Oregon", "OR"),
    ("Puerto Rico", "PR"),
)
STATE_AGENCIES = ("PPTY & BLDGS", "TPK AUTH", "HSG FIN AGY", "HLTH FACS AUTH", "DEPT OF TRANSN")
LOCAL_PURPOSES = ("Wtr Rev", "Indpt Sch Dist", "Arpt Rev", "Swr Sys Rev", "Hosp Auth", "Elec Rev")

_NAME_PREFIXES = (
    "Ab Ald Arv Bel Brav Cal Cend Corv Dal Drev Eld Esk Fal Fenn Gal Grav Hal Hesp Ist Jov "
    "Kel Korv Lum Lyr Marn Mev Nerv Nox Olv Orr Pell Quor Rav Sarn Solv Tess Umb Vel Wyn Zeph"
)
_NAME_INFIXES = (
    "a e i o u ar er ir or an en in on al el il ol am em im "
    "om as es is os at et it ot av ev iv ov ad ed id od"
)
_NAME_SUFFIXES = (
    "bex brook cor crest dex dyne fen field forge gate grid haven holm lux lyx mark mere nex nova "
    "path peak plex point port quay ridge rix scope span spire stead tek tide trex vale vex via "
    "wick wold xis zen"
)


def generate_proper_nouns(numbers: NumpyArray) -> StringArray:
    """Generate one synthetic proper noun per number.

    The word lists have coprime lengths, so any 60,680 consecutive numbers get distinct nouns.
    """
    return concat_strings(
        *(
            take_cyclic(part.split(), numbers * 7)
            for part in (_NAME_PREFIXES, _NAME_INFIXES, _NAME_SUFFIXES)
        )
    )
