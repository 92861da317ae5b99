"""Standard errors, intervals and tests, and the bias correction for σ̃."""
