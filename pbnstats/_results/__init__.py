"""What a fit found, and the ways to show it: results, summaries, plots."""
