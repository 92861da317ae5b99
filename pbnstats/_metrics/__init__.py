"""Performance metrics, and `evaluate` and `importance`, which report them."""
