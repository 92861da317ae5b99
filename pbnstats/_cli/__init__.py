"""The command line, and the reading of files as people save them."""
