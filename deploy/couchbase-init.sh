#!/bin/sh
# Creates the cluster and the bucket, unless they exist. couchbase-cli reads its login from
# CB_REST_USERNAME and CB_REST_PASSWORD. The product creates its own scope, collection and index.
set -eu
cli() { couchbase-cli "$@" --cluster couchbase; }

cli server-list >/dev/null 2>&1 || cli cluster-init \
    --cluster-username "$CB_REST_USERNAME" --cluster-password "$CB_REST_PASSWORD" \
    --services data,index,query --index-storage-setting default \
    --cluster-ramsize 1024 --cluster-index-ramsize 512

cli bucket-list | grep -qx hermes || cli bucket-create \
    --bucket hermes --bucket-type couchbase --bucket-ramsize 1024 --bucket-replica 0 --wait
