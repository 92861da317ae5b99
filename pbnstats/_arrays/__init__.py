"""Numerical building blocks on plain arrays: losses, risks, solvers and densities."""
