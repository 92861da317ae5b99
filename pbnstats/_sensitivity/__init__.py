"""Sensitivity analyses: `Results.bounds` for selection bias, `Results.sensitivity` by refits."""
