"""Users' tables, arrays and labels as checked columns."""
