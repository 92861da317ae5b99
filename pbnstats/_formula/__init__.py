"""R's formula language, from its text to a model matrix.

docs/guide/formulas.md gives the main differences from R. The smaller ones are:

- ``g:h`` without its main effects has columns of full rank, with the same fit as R's.
- ``x + z > 0`` outside all brackets is two terms, and ``(x + z > 0)`` is one.
- ``g %in% c("a", "b")`` outside ``I()`` is a logical term, where R gives an error.
- ``cut(x, 3)``, ``quantile(x)`` and ``as.numeric(factor(k))`` keep what they learnt for new rows.
- Text is a factor, so ``as.numeric`` numbers its levels and ``<`` needs ``ordered()``.
- ``ifelse`` of a factor gives its levels, and not their numbers.
- ``bs`` leaves out a knot on the boundary, where R moves it inside.
- ``round`` is NumPy's, so ``round(0.35, 1)`` is 0.4.
- ``k & 4`` of an integer column and a whole number acts on bits, as in Python.
- ``T`` and ``F`` are logical only as in ``right=F``. Elsewhere they name columns.

A user's constant is copied at the fit, but the globals of a user's function are not.
"""
