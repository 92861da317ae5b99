"""Ratios of the groups' densities: for σ̃, and for an estimate of the prior."""
