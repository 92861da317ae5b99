"""R's formula language, from its text to a model matrix."""
