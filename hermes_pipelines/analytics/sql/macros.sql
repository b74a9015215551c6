-- Amounts are added as decimals, so that a total does not depend on the order of its rows.
CREATE MACRO to_decimal(amount) AS TRY_CAST(amount AS DECIMAL(38, 6));
CREATE MACRO total(amount) AS coalesce(sum(to_decimal(amount)), 0);
CREATE MACRO dollars(amount) AS round(amount, 2)::DOUBLE;
CREATE MACRO ratio(numerator, denominator) AS numerator::DOUBLE / nullif(denominator::DOUBLE, 0);

CREATE MACRO quarter_name(day) AS year(day) || 'Q' || quarter(day);
CREATE MACRO quarter_number(day) AS year(day) * 4 + quarter(day);
CREATE MACRO month_number(day) AS year(day) * 12 + month(day);

-- Filers write 9999-12-31, 1900-01-01 and the like for "none". An overdue bond has no time left.
CREATE MACRO years_to_maturity(as_of, maturity) AS
    CASE
        WHEN year(maturity) > 1900 AND year(maturity) - year(as_of) <= 150
        THEN greatest(maturity - as_of, 0) / 365.25
    END;

-- Local currency per dollar. A median of medians, so that one filer's inverted rate has no effect.
CREATE MACRO compute_filing_rates(relation) AS TABLE
SELECT period_end_date, currency, filing_key, median(exchange_rate) AS rate
FROM query_table(relation)
WHERE exchange_rate > 0 AND currency <> 'USD'
GROUP BY ALL;
CREATE MACRO compute_period_rates(relation) AS TABLE
SELECT period_end_date, currency, median(rate) AS per_dollar
FROM query_table(relation)
GROUP BY ALL
HAVING count(*) <> 2 OR max(rate) <= 2 * min(rate);

-- Uppercase letters and digits, single-spaced: "Apple, Inc." and "APPLE INC" are equal.
CREATE MACRO normalized_name(name) AS nullif(
    trim(regexp_replace(
        regexp_replace(upper(strip_accents(name)), '[.''’]', '', 'g'), '[^\pL\pN]+', ' ', 'g'
    )),
    ''
);

-- Unlike coalesce, CASE skips the expensive branch for rows that do not need it.
CREATE MACRO issuer_id(lei, name) AS CASE WHEN lei IS NULL THEN normalized_name(name) ELSE lei END;

-- Equal for holdings of one security. A US or Canadian ISIN is reduced to the CUSIP that it
-- contains. The published id is `coalesce(min(isin), security_key)` over those holdings.
CREATE MACRO security_key(
    isin, cusip, issuer_lei, issuer_name, title, maturity_date, currency, loan_id := NULL
) AS
    CASE
        WHEN starts_with(isin, 'US') OR starts_with(isin, 'CA') THEN substring(isin, 3, 9)
        WHEN isin IS NOT NULL THEN isin
        WHEN cusip IS NOT NULL THEN cusip
        ELSE 'H-' || left(md5(concat(
            issuer_id(issuer_lei, issuer_name), '|', upper(title), '|', maturity_date, '|', currency,
            '|' || loan_id
        )), 20)
    END;

-- Add `loan_id`, for `security_key`, to a relation of holdings. `other_id` is often the filer's own,
-- and would split one loan between filers. So it is used only where one filing has several loans
-- that nothing else distinguishes.
CREATE MACRO loan_terms_hash(holding) AS
    CASE WHEN holding.asset_type = 'LON' AND holding.isin IS NULL AND holding.cusip IS NULL THEN hash(
        holding.filing_key, holding.issuer_lei, holding.issuer_name, holding.title,
        holding.maturity_date, holding.currency
    ) END;
CREATE MACRO add_loan_ids(relation) AS TABLE
SELECT holding.*, if(ambiguous.terms_hash IS NULL, NULL, holding.other_id) AS loan_id
FROM query_table(relation) AS holding
LEFT JOIN (
    SELECT loan_terms_hash(loan) AS terms_hash
    FROM holdings AS loan
    WHERE asset_type = 'LON'
    GROUP BY terms_hash
    HAVING min(other_id) <> max(other_id)
) AS ambiguous ON ambiguous.terms_hash = loan_terms_hash(holding);

-- One issuer per security: the LEI that most funds give it, else the name that most give it. The
-- table `votes` has security_key, issuer_lei, issuer_id, fund_id and period_end_date.
CREATE MACRO resolve_security_issuers(votes) AS TABLE
SELECT security_key, issuer_id
FROM query_table(votes)
WHERE issuer_id IS NOT NULL
GROUP BY security_key, issuer_id
QUALIFY row_number() OVER (
    PARTITION BY security_key
    ORDER BY count(issuer_lei) > 0 DESC, count(DISTINCT fund_id) DESC, max(period_end_date) DESC,
        issuer_id
) = 1;

CREATE MACRO asset_label(code) AS CASE code
    WHEN 'STIV' THEN 'Short-term investments'
    WHEN 'RA' THEN 'Repurchase agreements'
    WHEN 'EC' THEN 'Common equity'
    WHEN 'EP' THEN 'Preferred equity'
    WHEN 'DBT' THEN 'Debt'
    WHEN 'DCO' THEN 'Commodity derivatives'
    WHEN 'DCR' THEN 'Credit derivatives'
    WHEN 'DE' THEN 'Equity derivatives'
    WHEN 'DFE' THEN 'Currency derivatives'
    WHEN 'DIR' THEN 'Interest rate derivatives'
    WHEN 'DO' THEN 'Other derivatives'
    WHEN 'SN' THEN 'Structured notes'
    WHEN 'LON' THEN 'Loans'
    WHEN 'ABS-MBS' THEN 'Mortgage-backed securities'
    WHEN 'ABS-APCP' THEN 'Asset-backed commercial paper'
    WHEN 'ABS-CBDO' THEN 'Collateralized debt obligations'
    WHEN 'ABS-O' THEN 'Other asset-backed securities'
    WHEN 'COMM' THEN 'Commodities'
    WHEN 'RE' THEN 'Real estate'
    WHEN 'OTHER' THEN 'Other'
    ELSE code
END;
