WITH hashed AS (FROM add_security_hashes(holdings)) FROM summarize_positions(hashed)
