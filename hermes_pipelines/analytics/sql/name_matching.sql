-- Splits a name into words, without share class, state of incorporation ("/DE") or "The".
CREATE MACRO split_company_name(name) AS string_split(
    normalize_company_name(
        name.regexp_replace('(?i)\s*[/\\]\s*([A-Z]{2}|NEW|THE)[/\\]?$', '')
            .regexp_replace('(?i)\.com\b', ' com')
    )
        .regexp_replace('\bCOMPANIES\b', 'COS')
        .regexp_replace('\b(HOLDING|HLDGS?)\b', 'HOLDINGS')
        .regexp_replace('\bINTL\b', 'INTERNATIONAL')
        .regexp_replace('\bFINL\b', 'FINANCIAL')
        .regexp_replace('\bGRP\b', 'GROUP'),
    ' '
);

CREATE MACRO is_legal_form(word) AS word IN (
    'INC', 'CORP', 'CO', 'COS', 'LTD', 'PLC', 'LLC', 'LP', 'SA', 'SE', 'AG', 'NV', 'BV', 'AB',
    'ASA', 'SPA', 'OYJ', 'KGAA', 'GMBH', 'PTY', 'BHD', 'TBK', 'PCL', 'PJSC', 'SAB'
);

-- Words that a short name omits, and that suggest no sector.
CREATE MACRO is_neutral_word(word) AS word IN (
    'HOLDINGS', 'GROUP', 'COM', 'INTERNATIONAL', 'GLOBAL', 'WORLDWIDE', 'ENTERPRISES', 'BRANDS',
    'INDUSTRIES', 'TECHNOLOGIES', 'TECHNOLOGY', 'SYSTEMS', 'SERVICES', 'SOLUTIONS', 'OPERATING'
);

-- Words that many unrelated companies share.
CREATE MACRO is_common_word(word) AS is_neutral_word(word) OR word IN (
    'AMERICAN', 'AMERICA', 'US', 'USA', 'UNITED', 'STATES', 'NATIONAL', 'FIRST', 'GENERAL', 'NEW',
    'NORTH', 'SOUTH', 'EAST', 'WEST', 'NORTHERN', 'SOUTHERN', 'EASTERN', 'WESTERN', 'PACIFIC',
    'CHINA', 'JAPAN', 'NIPPON', 'KOREA', 'INDIA', 'CANADIAN', 'ROYAL', 'BANK', 'BANCO', 'GRUPO',
    'ENERGY', 'FINANCIAL', 'CAPITAL', 'OF', 'DE'
);

-- `relation` has a column `name`. Returns the match keys of each distinct name.
CREATE MACRO parse_company_names(relation) AS TABLE
WITH split AS MATERIALIZED (
    SELECT name, split_company_name(name) AS all_words
    FROM (SELECT DISTINCT name FROM query_table(relation))
),
stripped AS MATERIALIZED (
    SELECT
        name,
        -- The first word is never a legal form: "AG Growth International".
        list_filter(all_words, lambda word, index: index = 1 OR NOT is_legal_form(word)) AS words,
        nullif(array_to_string(list_filter(all_words[2:], lambda word: is_legal_form(word)), ' '), '')
            AS legal_form
    FROM split
    WHERE all_words IS NOT NULL
)
SELECT
    *,
    array_to_string(words, '') AS unspaced,
    array_to_string(list_sort(words), ' ') AS unordered,
    array_to_string(list_transform(list_filter(words, lambda word: word <> 'OF'), lambda word: word[1]), '')
        AS initials,
    coalesce(list_filter(words, lambda word: NOT is_common_word(word))[1], unspaced) AS keyword
FROM stripped;

-- The arguments of these two macros are rows of `parse_company_names`.
CREATE MACRO is_mentioned_in(name, other) AS
    list_contains(other.words, name.keyword)
    OR (length(name.keyword) >= 4 AND contains(other.unspaced, name.keyword))
    OR (length(name.words[1]) >= 2 AND starts_with(other.initials, name.words[1]));

-- Whether two names can belong to one company. This only confirms a match by identifier.
CREATE MACRO are_names_compatible(name, other) AS
    name.unspaced = other.unspaced OR is_mentioned_in(name, other) OR is_mentioned_in(other, name);

CREATE MACRO is_common_name(name) AS
    len(list_filter(name.words, lambda word: NOT is_common_word(word))) = 0;

-- Two names share a key if the words of one are the leading words of the other. Each key starts
-- with the side that has the shorter name.
CREATE MACRO list_prefix_keys(words, own_side, other_side) AS list_transform(
    words,
    lambda word, index:
        if(index = len(words), own_side, other_side) || ' ' || array_to_string(words[:index], ' ')
);
