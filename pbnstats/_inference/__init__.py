"""Standard errors, intervals and tests, and the debiasing for σ̃."""
