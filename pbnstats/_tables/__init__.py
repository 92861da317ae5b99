"""Where data frames come in and tables go out."""
