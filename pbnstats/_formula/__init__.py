"""From a formula and a table to a model matrix. The only package that imports patsy."""
