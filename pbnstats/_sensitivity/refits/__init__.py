"""`Results.sensitivity`: refits over a range of each assumption."""
