"""Users' tables as a `Dataset`, and a dataset as the numbers that a learner fits."""
