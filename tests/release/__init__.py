"""What the first release did, for the tests that hold later code to it."""
