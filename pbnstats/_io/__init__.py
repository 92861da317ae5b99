"""Saved models. docs/saving.md describes the formats, which every later release must read."""
