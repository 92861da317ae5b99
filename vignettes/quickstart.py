"""Who voted for Dole in 1996, if the only Clinton voters on record are strong Democrats?"""

import pbnstats as pb

voters = pb.datasets.load_anes()
formula = "vote ~ selfLR + ClinLR + DoleLR + age + educ + income"
res = pb.pbn(formula, voters, prior=0.42, positive="Dole")
print(res.summary())
