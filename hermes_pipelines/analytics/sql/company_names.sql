-- Normalizes a company name across share classes: "Alphabet Inc. (Class A)" and "ALPHABET
-- INCORPORATED" both become ALPHABET INC.
CREATE MACRO abbreviate_company_name(name) AS
    (' ' || normalized_name(name) || ' ')
        .replace(' THE ', ' ').replace(' AND ', ' ')
        .replace(' INCORPORATED ', ' INC ').replace(' CORPORATION ', ' CORP ')
        .replace(' COMPANY ', ' CO ').replace(' LIMITED ', ' LTD ');

CREATE MACRO normalize_company_name(name) AS nullif(
    abbreviate_company_name(name)
        .regexp_replace(' ((CLASS|CL|SERIES|SER) [A-Z]|[A-Z] (SHARES|SHS)|COMMON STOCK) .*', ' ')
        -- Only after a legal form: "Preferred Bank" is a name.
        .regexp_replace(
            '(\S (INC|CORP|CO|LTD|PLC|AB|AG|SE|SA|NV|SPA)) ([ABCH] |(PREF|PREFERRED|PFD|VZ|ADR|ADS'
                || '|GDR|SPONSORED|DEPOSITARY|AMERICAN DEPOSITARY|ORDINARY SHARES) .*)$',
            '\1'
        )
        .trim(),
    ''
);
