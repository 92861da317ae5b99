"""Saved models. Every later release must read the formats in docs/reference/file-format.md."""
