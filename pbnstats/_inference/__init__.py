"""Uncertainty: the covariance of a fit's coefficients, and tests of differences."""
