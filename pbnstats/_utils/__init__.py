"""Utilities: argument checks, size limits, memoization, progress bars and parallel work."""
