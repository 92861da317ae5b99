"""Read users' tables into a `Dataset`, and encode a dataset as the arrays that a learner fits."""
