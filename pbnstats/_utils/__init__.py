"""Plumbing: checks on arguments, limits on size, caches and progress bars."""
