"""Summaries, tables, shared plotting and the HTML report."""
