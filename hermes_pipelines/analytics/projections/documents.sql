-- The documents in `requested_documents`, in result order.
WITH summaries AS NOT MATERIALIZED (
    SELECT
        filings.*,
        filing_key IN (FROM current_filing_keys) AS is_current,
        coalesce(market_value_usd, 0) AS market_value_usd,
        coalesce(asset_types, []) AS asset_types,
        coalesce(top_positions, []) AS top_positions,
        coalesce(documents_by_filing.positions, 0) AS position_count
    FROM filings
    SEMI JOIN requested_documents USING (filing_key)
    LEFT JOIN (FROM documents_by_filing SEMI JOIN requested_documents USING (filing_key))
        AS documents_by_filing USING (filing_key)
),
histories AS (
    SELECT
        fund_id,
        min(period_end_date) AS first_period,
        max(period_end_date) AS period_end_date,
        count(*) AS filings,
        list_sort(list_distinct(list(fund_name))) AS all_names
    FROM filings
    GROUP BY fund_id
),
profiles AS (
    SELECT
        'fund:' || fund_id AS id,
        NULL AS filing_of,
        concat_ws(' ', fund_id, cik, registrant, array_to_string(all_names, ' ')) AS names,
        coalesce(array_to_string([top.issuer FOR top IN top_positions], ' '), '') AS mentions,
        to_json({
            'id': id,
            'type': 'fund',
            'fund_id': fund_id,
            'name': fund_name,
            'former_names': [name FOR name IN all_names IF name IS DISTINCT FROM fund_name],
            'cik': cik,
            'registrant': registrant,
            'filings': filings,
            'first_period': first_period,
            'as_of': period_end_date,
            'is_current': is_current,
            'net_assets': net_assets,
            'positions': position_count,
            'market_value_usd': market_value_usd,
            'asset_types': asset_types,
            'top_positions': top_positions
        }) AS body
    FROM summaries
    JOIN histories USING (fund_id, period_end_date)
),
filing_summaries AS (
    SELECT
        'filing:' || filing_id(fund_id, period_end_date) AS id,
        fund_id AS filing_of,
        concat_ws(' ', fund_id, fund_name, accession, period_end_date, quarter_name(period_end_date))
            AS names,
        '' AS mentions,
        to_json({
            'id': id,
            'type': 'filing',
            'fund_id': fund_id,
            'name': fund_name,
            'period_end_date': period_end_date,
            'quarter': quarter_name(period_end_date),
            'accession': accession,
            'filed_on': filed_on,
            'is_amendment': is_amendment,
            'is_current': is_current,
            'net_assets': net_assets,
            'positions': position_count,
            'market_value_usd': market_value_usd,
            'asset_types': asset_types,
            'top_positions': top_positions
        }) AS body
    FROM summaries
)
SELECT id, filing_of, names, mentions, body::TEXT
FROM (FROM profiles UNION ALL FROM filing_summaries)
JOIN requested_documents USING (id)
ORDER BY sort_index
