"""What the defaults claim on real data whose truth is known, and what is true.

`python benchmarks/known_truth.py FOLDER`. The folder has these files:

lalonde.csv           LaLonde (1986), Dehejia and Wahba (1999): `source` is "nsw" or "cps"
flchain.csv           Dispenzieri et al. (2012), from R's survival
nhanes_diabetes.csv   the CDC's NHANES 2017-18, with `diabetes` by diagnosis or HbA1c
nsl_kdd.csv           Tavallaee et al. (2009): `part` is "train" or "test", and the label `normal`
credit.csv            credit_data, from R's modeldata
"""

import re
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from scipy.special import expit

import pbnstats as pb

FOLDER = Path(sys.argv[1])


def trainees_against_a_survey():
    men = pd.read_csv(FOLDER / "lalonde.csv").eval("earned = re78 / 1000")
    men = men.assign(idle74=1 * (men.re74 == 0), idle75=1 * (men.re75 == 0))
    trial, observed = men.query("source == 'nsw'"), men.query("treat == 1 or source == 'cps'")
    truth = smf.logit("treat ~ earned", trial).fit(disp=0).params["earned"]
    known = trial.drop(columns=["source", "treat", "re78", "earned"]).mean()
    plain = pb.pbn("treat ~ earned", observed, prior=trial.treat.mean())
    low, high = plain.update(margins=known).conf_int().loc["earned"]
    lost = plain.bounds().breakdown.loc["earned", "sign"]
    return (
        f"truth {truth:.3f}; with margins {low:.3f} to {high:.3f}; without them "
        f"{plain.params['earned']:.3f}, whose sign is lost at a ratio of {lost:.2g}"
    )


def hospital_controls(trials=200):
    cohort = pd.read_csv(FOLDER / "flchain.csv").query("futime >= 3650 or death == 1")
    cohort = cohort.assign(
        died=1 * (cohort.futime < 3650),
        male=1 * (cohort.sex == "M"),
        chains=np.log2(cohort["kappa"] + cohort["lambda"]),
    )
    formula = "died ~ age + male + chains"
    truth = smf.logit(formula, cohort).fit(disp=0).params
    census = cohort[["age", "male", "chains"]].mean()
    alive = cohort[cohort.died == 0]
    chance = expit(alive.eval("0.05 * age + 0.4 * male + 0.8 * chains - 6.5"))
    held = []
    for rng in map(np.random.default_rng, range(1000, 1000 + trials)):
        cases = cohort[cohort.died == 1].sample(500, random_state=rng)
        rows = pd.concat([cases, alive[rng.random(len(alive)) < chance]])
        ends = pb.pbn(formula, rows, prior=cohort.died.mean(), margins=census).conf_int()
        held.append(truth.between(ends[0], ends[1]))
    return f"the worst coefficient is covered in {np.mean(held, axis=0).min():.0%} of {trials}"


def prevalence_of_diabetes(trials=40):
    people = pd.read_csv(FOLDER / "nhanes_diabetes.csv")
    inputs = "age + sex + race + bmi + waist + hdl + chol + sbp + insured + health"
    ends = []
    for rng in map(np.random.default_rng, range(1000, 1000 + trials)):
        examined = rng.random(len(people)) < 0.4
        rows = people.assign(known=1 * examined)[~examined | (people.diabetes == 1)]
        ends.append(pb.estimate_prior(f"known ~ {inputs}", rows).conf_int())
    low, high = np.transpose(ends)
    truth = people.diabetes.mean()
    return (
        f"truth {truth:.2f}; covered in {((low <= truth) & (truth <= high)).sum()} of {trials}, "
        f"by {low.mean():.2f} to {high.mean():.2f} on average"
    )


def network_traffic():
    parts = dict(iter(pd.read_csv(FOLDER / "nsl_kdd.csv").drop(columns="kind").groupby("part")))
    old, new = (parts[name].drop(columns="part") for name in ("train", "test"))
    first = pb.pbn("normal ~ .", old, prior=new.normal.mean(), n_boot=0)
    adapted = first.adapt(new)
    claim = re.search(r"Estimated accuracy: *(.*)", str(adapted.summary()))
    try:
        estimated = f"gives {first.adapt(new, prior='estimate').prior:.2f}"
    except ValueError:
        estimated = "is refused"
    accuracy = np.mean(adapted.predict(new, "class") == new.normal)
    return f"accuracy {accuracy:.3f}, claimed {claim and claim[1]}; prior='estimate' {estimated}"


def accepted_applicants(trials=20):
    """Count the warnings, for labelled rows that an older score accepted or that are fair."""
    applicants = pd.read_csv(FOLDER / "credit.csv").dropna()
    warned = {"accepted": 0, "sampled by class": 0}
    for rng in map(np.random.default_rng, range(1000, 1000 + trials)):
        rows = applicants.sample(frac=1, random_state=rng)
        early, later, batch = rows[:500], rows[500:2500], rows[2500:]
        score = pb.pn("Status ~ Seniority + Records + Income + Amount", early, positive="good")
        risks = score.predict(later)
        fair = later[(later.Status == "good") | (rng.random(len(later)) < 0.35)]
        for name, labelled in zip(warned, (later[risks > risks.median()], fair), strict=True):
            prior = np.mean(applicants.Status == "good")
            first = pb.pn("Status ~ .", labelled, positive="good", prior=prior, n_boot=0)
            warned[name] += "selected on the inputs" in " ".join(
                str(first.adapt(batch).summary()).split()
            )
    return f"warned of selection on the inputs, of {trials}: {warned}"


if __name__ == "__main__":
    warnings.simplefilter("ignore", pb.FitWarning)
    for study in (
        trainees_against_a_survey,
        hospital_controls,
        prevalence_of_diabetes,
        network_traffic,
        accepted_applicants,
    ):
        print(f"{study.__name__}: {study()}", flush=True)
