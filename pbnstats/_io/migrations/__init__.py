"""Convert the files of earlier releases to the current records."""
