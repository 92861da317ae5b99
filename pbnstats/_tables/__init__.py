"""Formulas and data frames in, arrays out."""
