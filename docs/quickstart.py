"""The README's first fit."""

import pbnstats as pb

data = pb.datasets.load_example("overlapping")
res = pb.pbn("label ~ x1 + x2", data, prior=0.5)
print(res.summary())
