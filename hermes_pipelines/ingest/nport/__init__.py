"""Read Form N-PORT: one filing as XML (`xml`), or a quarter as the SEC's tables (`bulk`).

The readers only extract each field's text. For both, `field_parsing` parses that text, and
`cleaning` and `groups` derive the lake's columns from it.
"""
