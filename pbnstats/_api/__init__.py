"""The public functions and results, which put the layers below together."""
