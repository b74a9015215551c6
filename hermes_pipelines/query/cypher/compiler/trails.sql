-- The anchor reads no table. If it did, DuckDB would search from all of that table's nodes.
WITH RECURSIVE trails(origin_label, origin_id, at_label, at_id, relationships, nodes) AS (
    SELECT {origin}, {origin}, []::{relationship.type.sql}[], []::{node_type}[]
    UNION ALL
    SELECT
        trail.origin_label, trail.origin_id, {target[_label]}, {target[_id]},
        list_append(trail.relationships, {relationship}), list_append(trail.nodes, {node})
    FROM {sources}
    WHERE len(trail.relationships) < {maximum} AND {conditions}
),
forward(start_label, start_id, end_label, end_id, relationships, nodes) AS (
    SELECT {forward_columns} FROM trails
)
FROM forward
WHERE len(relationships) >= {minimum} AND start_id IS NOT NULL
    AND start_label IN ('{start_labels}') AND end_label IN ('{end_labels}')
