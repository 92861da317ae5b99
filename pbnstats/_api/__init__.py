"""The fitting functions: from a formula and a data frame, or from arrays, to results."""
