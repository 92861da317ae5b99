"""Marginal effects and pairwise contrasts."""
