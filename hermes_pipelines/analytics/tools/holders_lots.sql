CREATE OR REPLACE TABLE requested_securities AS
SELECT _id AS _security, _issuer, cusip, maturity_date
FROM lake.securities
WHERE (_id = $security_node_id OR _issuer IN $issuer_node_ids::BIGINT[]) AND NOT is_derivative;

-- Also read the securities that may be the requested ones under another identifier.
SET VARIABLE compared_securities = (
    WITH issuers AS (
        SELECT _id AS _issuer
        FROM issuer_lookup
        WHERE normalized IN (
            SELECT normalized FROM issuer_lookup WHERE _id IN (SELECT _issuer FROM requested_securities)
        )
        UNION
        SELECT _issuer FROM requested_securities
    )
    SELECT list(_security)
    FROM (
        SELECT _security FROM requested_securities
        UNION
        SELECT _id
        FROM lake.securities AS security
        SEMI JOIN issuers USING (_issuer)
        SEMI JOIN requested_securities AS requested
            ON requested.maturity_date IS NOT DISTINCT FROM security.maturity_date
        WHERE NOT is_derivative
    )
);

CREATE OR REPLACE TABLE paired_positions AS
WITH stored AS (FROM stored_holders WHERE _security IN getvariable('compared_securities'))
FROM pair_stored_positions(stored, current_sides);
