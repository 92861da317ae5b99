"""Marginal effects, pairwise contrasts and effect plots."""
