-- BRK.B, BRK/B and "BRKB US" are one ticker. An exchange suffix is retained: APC.BE is not APC.
CREATE MACRO ticker_key(ticker) AS upper(ticker)
    .regexp_replace(' [A-Z]{2}( EQUITY)?$', '')
    .regexp_replace('[-./ ]([ABC])$', '\1');

-- A US or Canadian ISIN is reduced to the CUSIP that it contains, so that either matches the other.
CREATE MACRO extract_cusip(isin) AS
    CASE WHEN starts_with(isin, 'US') OR starts_with(isin, 'CA') THEN substring(isin, 3, 9) END;
CREATE MACRO isin_key(isin) AS coalesce(extract_cusip(isin), isin);
CREATE MACRO issuer_key(isin, cusip) AS substring(coalesce(cusip, extract_cusip(isin)), 1, 6);
