"""Notes and warnings: the `Note` type, and the checks on a fit that produce notes."""
