"""Losses, risks and solvers. Each works on a batch of weighted samples at once."""
