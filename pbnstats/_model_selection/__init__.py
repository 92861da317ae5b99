"""Folds, cross-fitting, and the calibration of out-of-fold scores."""
