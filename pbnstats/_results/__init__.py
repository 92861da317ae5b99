"""What one fit found, and the quantities that are derived from it."""
