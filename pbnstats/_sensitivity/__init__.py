"""How the results depend on assumptions: `bounds` and `sensitivity`."""
