"""Holding rows out: folds, cross-fitting, and the calibration of out-of-fold scores."""
