WITH RECURSIVE
input AS MATERIALIZED ({input}),
pairs(start_label, start_id, end_label, end_id) AS MATERIALIZED (
    SELECT DISTINCT {pair} FROM input AS {input_alias}
),
-- The distance of each node from each start, and the hops that reach it from the previous level.
-- A search ends once it has reached all of its ends.
distances(start_label, start_id, at_label, at_id, depth, hops)
USING KEY (start_label, start_id, at_label, at_id) AS (
    SELECT DISTINCT start_label, start_id, start_label, start_id, CASE
        WHEN {minimum} > 0 AND start_label = end_label AND start_id = end_id
        THEN error('A shortest path needs two different nodes. Add WHERE a <> b.') ELSE 0
    END, []::{hop_type}[]
    FROM pairs
    UNION ALL (
        -- One row per label: the low estimate makes DuckDB hash the frontier, not the relationships.
        WITH frontier AS MATERIALIZED (
            SELECT {frontier_lists}
            FROM (SELECT start_label, start_id, at_label, at_id, depth FROM distances) AS node
            SEMI JOIN (
                FROM pairs ANTI JOIN recurring.distances AS reached
                ON pairs.start_label = reached.start_label AND pairs.start_id = reached.start_id
                AND end_label = reached.at_label AND end_id = reached.at_id
            ) AS pending USING (start_label, start_id)
            WHERE depth < {maximum}
        )
        SELECT start_label, start_id, at_label, at_id, depth + 1, {hop_aggregate}
        FROM ({expansions}) AS expansion(start_label, start_id, at_label, at_id, depth, hop)
        ANTI JOIN recurring.distances AS visited USING (start_label, start_id, at_label, at_id)
        GROUP BY start_label, start_id, at_label, at_id, depth
    )
),
-- Follow the hops from each end back to the start.
routes AS (
    SELECT pairs.*, depth, hops, []::{hop_type}[] AS route
    FROM pairs JOIN distances USING (start_label, start_id)
    WHERE at_label = end_label AND at_id = end_id
    UNION ALL
    SELECT
        start_label, start_id, end_label, end_id, nearer.depth, nearer.hops, list_prepend(hop, route)
    FROM (SELECT start_label, start_id, end_label, end_id, route, unnest(hops) AS hop FROM routes)
    JOIN distances AS nearer USING (start_label, start_id)
    WHERE at_label = hop.from_label AND at_id = hop.from_id
),
paths AS MATERIALIZED (
    SELECT start_label, start_id, end_label, end_id, route, row_number() OVER () AS path_index
    FROM routes WHERE depth = 0
),
-- Properties are read once, for the hops of the result.
segments AS (
    SELECT
        path_index, list({relationship} ORDER BY hop_index) AS relationships,
        list({node} ORDER BY hop_index) AS nodes
    FROM (
        SELECT unnest(list(step), max_depth := 2) FROM (
            SELECT path_index, unnest(route) AS hop, generate_subscripts(route, 1) AS hop_index
            FROM paths
        ) AS step
    )
    JOIN {edge_table}
        ON {relationship.columns[_label]} = hop.type AND {relationship.columns[_id]} = hop.id
    JOIN {node_table} ON {node.columns[_label]} = hop.to_label AND {node.columns[_id]} = hop.to_id
    GROUP BY path_index
)
SELECT {input_alias}.*, coalesce(relationships, []) AS relationships, coalesce(nodes, []) AS nodes
FROM input AS {input_alias}
JOIN (FROM paths LEFT JOIN segments USING (path_index))
    ON ({pair}) = (start_label, start_id, end_label, end_id)
