"""What the current release has, for the tests that hold later code to it."""
