"""Summaries, notes, plots and the report. They read results, and estimate nothing."""
