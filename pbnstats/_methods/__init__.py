"""A file per method: the weights that it gives each row, and what it says of a fit."""
