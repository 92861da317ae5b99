"""One module per method: the weights that it gives each row."""
