def stage_entries(store, version, entries, staging_directory):
    """Stage `entries`, with each one's content as its digest."""
    return store.stage_version(
        version,
        {entry.id: repr(entry) for entry in entries},
        lambda ids: [entry for entry in entries if entry.id in ids],
        staging_directory,
    )
