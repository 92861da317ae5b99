"""Nuisance parameters: the observation probability σ̃, the prior, and raking weights."""
