"""The classification methods, one per file. Each defines its risk by two weights per row."""
