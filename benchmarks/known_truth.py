"""The package's methods beside plain logistic regression, on real data whose truth is known.

`python benchmarks/known_truth.py FOLDER [TASK ...]`. Each task's docstring gives its set-up, and is
printed above its results. The package's methods are given the true prior. "logistic" is an
unweighted logistic regression on the same labelled rows. The folder has these files:

lalonde.csv           LaLonde (1986), Dehejia and Wahba (1999): `source` is "nsw" or "cps"
flchain.csv           Dispenzieri et al. (2012), from R's survival
nhanes_diabetes.csv   the CDC's NHANES 2017-18, with `diabetes` by diagnosis or HbA1c
nsl_kdd.csv           Tavallaee et al. (2009): `part` is "train" or "test", and the label `normal`
credit.csv            credit_data, from R's modeldata
"""

import argparse
import inspect
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pbnstats as pb
from pbnstats._diagnostics.fit_notes import notes

HEALTH = "age + sex + race + bmi + waist + hdl + chol + sbp + insured + health"


def generators(trials):
    return map(np.random.default_rng, range(1000, 1000 + trials))


def has_note(res, code):
    return any(note.code == code for note in notes(res._fit))


def with_levels_of(train, rows):
    """Drop the few rows with a level that `train` lacks, which a regression cannot score."""
    factors = train.select_dtypes(exclude="number")
    return rows[np.all([rows[name].isin(seen) for name, seen in factors.items()], axis=0)]


def scored(res, rows, truth):
    """Return the accuracy and AUC in percent, against the rows' true classes."""
    return {
        "accuracy": 100 * np.mean(res.predict(rows, "class") == truth),
        "AUC": 100 * roc_auc_score(truth, res.predict(rows, "linear")),
    }


def means(runs):
    """Return each method's means, and the number of runs in which it beats "logistic"."""
    table = pd.concat([pd.DataFrame(run).T for run in runs], keys=range(len(runs)))
    gain = table.sub(table.xs("logistic", level=1), level=0)[["accuracy", "AUC"]]
    wins = (gain > 1e-9).groupby(level=1, sort=False).sum().add_prefix("wins by ")
    return table.groupby(level=1, sort=False).mean().join(wins).round(1).to_string(na_rep="")


def lalonde(folder):
    """The slope of being a trainee on later earnings ($1,000), with controls from a survey.

    The truth is the slope in the randomised experiment. The margins are the experiment's means of
    the variables from before the training. "adjusted" has those variables as covariates.
    """
    men = pd.read_csv(folder / "lalonde.csv").eval("earned = re78 / 1000")
    men = men.assign(idle74=1 * (men.re74 == 0), idle75=1 * (men.re75 == 0))
    trial, observed = men.query("source == 'nsw'"), men.query("treat == 1 or source == 'cps'")
    known = trial.drop(columns=["source", "treat", "re78", "earned"]).mean()
    formula = "treat ~ earned"
    adjusted = " + ".join([formula, *known.index])
    plain = pb.pbn(formula, observed, prior=trial.treat.mean())
    fits = {
        "truth": smf.logit(formula, trial).fit(disp=0),
        "logistic": smf.logit(formula, observed).fit(disp=0),
        "pbn": plain,
        "pbn with margins": plain.update(margins=known),
        "truth, adjusted": smf.logit(adjusted, trial).fit(disp=0),
        "logistic, adjusted": smf.logit(adjusted, observed).fit(disp=0),
    }
    rows = {k: [fit.params["earned"], *fit.conf_int().loc["earned"]] for k, fit in fits.items()}
    print(pd.DataFrame(rows, ["slope", "conf.low", "conf.high"]).T.round(3).to_string())
    lost = plain.bounds().breakdown.loc["earned", "sign"]
    print(f"Without margins, bounds() loses the slope's sign at a ratio of {lost:.2g}.")


def hospital(folder, trials=200):
    """Death within ten years, from 500 cases and controls who are too often old, male or ill.

    The truth is the regression on the whole cohort, whose means are the margins. The controls are
    drawn by a logistic selection. Coverage is that of the 95% intervals, in percent of 200 samples.
    The intercept of "logistic" is not corrected for case-control sampling, so compare the slopes.
    """
    cohort = pd.read_csv(folder / "flchain.csv").query("futime >= 3650 or death == 1")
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
    runs = []
    for rng in generators(trials):
        cases = cohort[cohort.died == 1].sample(500, random_state=rng)
        rows = pd.concat([cases, alive[rng.random(len(alive)) < chance]])
        fits = {
            "logistic": smf.logit(formula, rows).fit(disp=0),
            "pbn with margins": pb.pbn(formula, rows, prior=cohort.died.mean(), margins=census),
        }
        found = {}
        for name, fit in fits.items():
            ends = fit.conf_int()
            found[name, "estimate"] = fit.params
            found[name, "width"] = ends[1] - ends[0]
            found[name, "coverage"] = 100 * truth.between(ends[0], ends[1])
        runs.append(pd.DataFrame(found))
    table = sum(runs) / trials
    table.insert(0, ("truth", ""), truth)
    print(table.round(3).to_string())


def prevalence(folder, trials=40):
    """The prevalence of diabetes, from a random 40% of the cases and 60% of all the people.

    The baseline is Elkan and Noto's estimate from a logistic regression of cases against unlabeled
    rows. It has no interval. The figures are means over 40 splits.
    """
    people = pd.read_csv(folder / "nhanes_diabetes.csv")
    truth, runs = people.diabetes.mean(), []
    for rng in generators(trials):
        examined = rng.random(len(people)) < 0.4
        rows = people.assign(known=1 * examined)[~examined | (people.diabetes == 1)]
        found = pb.estimate_prior(f"known ~ {HEALTH}", rows)
        low, high = found.conf_int()
        chance = smf.logit(f"known ~ {HEALTH}", rows).fit(disp=0).predict(rows)
        pooled = rows.known.mean() / chance[rows.known == 1].mean()
        baseline = (pooled - rows.known.mean()) / (1 - rows.known.mean())
        runs.append([truth, baseline, found.estimate, low, high, low <= truth <= high])
    names = ["truth", "logistic", "estimate_prior", "conf.low", "conf.high", "share that cover"]
    print(pd.DataFrame(runs, columns=names).mean().round(2).to_string())


def diabetes(folder, trials=10):
    """Who has diabetes, when only the diagnosed cases are labelled? They are no fair sample.

    The fits get half of the people, and are scored on the true status of the other half, in 10
    splits. "logistic" takes every undiagnosed person as a negative.
    """
    people = pd.read_csv(folder / "nhanes_diabetes.csv")
    options = {"prior": people.diabetes.mean(), "sampling": "single"}
    formula, runs = f"diagnosed ~ {HEALTH}", []
    for rng in generators(trials):
        is_test = rng.random(len(people)) < 0.5
        train, test = people[~is_test], people[is_test]
        fits = {
            "logistic": pb.pn(formula, train),
            "pu": pb.pu(formula, train, **options),
            "pu, ensemble": pb.pu(formula, train, model="ensemble", **options),
            "logistic on the true labels": pb.pn(f"diabetes ~ {HEALTH}", train),
        }
        runs.append({name: scored(res, test, test.diabetes) for name, res in fits.items()})
    print(means(runs))
    print(f"Calling everyone negative is {100 * (1 - options['prior']):.1f}% right.")


def traffic(folder):
    """Normal network traffic, when the test part has new attacks and its normal rows differ too.

    The fits get the training part, and are scored on the test part, which `adapt` also gets without
    its labels. "ridge logistic" is scikit-learn's default, on standardised columns. "top share"
    calls the prior's share of the test rows positive.
    """
    table = pd.read_csv(folder / "nsl_kdd.csv").drop(columns="kind")
    old, new = (table[table.part == name].drop(columns="part") for name in ("train", "test"))
    new, prior = with_levels_of(old, new), new.normal.mean()
    first = pb.pbn("normal ~ .", old, prior=prior, n_boot=0)
    fits = {
        "logistic": pb.pn("normal ~ .", old),
        "pbn": first,
        "pbn, unseen='anywhere'": first.update(unseen="anywhere"),
        "adapt": first.adapt(new),
    }
    found = {name: scored(res, new, new.normal) for name, res in fits.items()}
    x = pd.get_dummies(table.drop(columns=["part", "normal"]), dtype=float)
    ridge = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    score = ridge.fit(x.loc[old.index], old.normal).decision_function(x.loc[new.index])
    auc = 100 * roc_auc_score(new.normal, score)
    found["ridge logistic"] = {"accuracy": 100 * np.mean((score > 0) == new.normal), "AUC": auc}
    scores = {"logistic": fits["logistic"].predict(new, "linear"), "ridge logistic": score}
    for name, score in scores.items():
        right = (score > np.quantile(score, 1 - prior)) == new.normal
        found[f"{name}, top share"] = found[name] | {"accuracy": 100 * right.mean()}
    print(pd.DataFrame(found).T.round(1).to_string())
    withheld = has_note(fits["adapt"], "prior-contradicted")
    print(f"adapt finds that the rows contradict the prior, and claims no accuracy: {withheld}")
    try:
        print(f"prior='estimate' gives {first.adapt(new, prior='estimate').prior:.2f}")
    except ValueError:
        print("prior='estimate' is refused")


def credit(folder, trials=20):
    """Who repays a loan, when the labelled applicants are those whom an older score accepted?

    The fits are scored on a batch of all applicants, which `adapt` also gets without its labels,
    in 20 splits. As a control, the labelled rows are instead sampled by class. "warned" is the
    percentage of fits that warn of selection on the inputs.
    """
    applicants = pd.read_csv(folder / "credit.csv").dropna()
    applicants["Status"] = 1 * (applicants.Status == "good")
    runs = {"accepted": [], "sampled by class": []}
    for rng in generators(trials):
        rows = applicants.sample(frac=1, random_state=rng)
        early, later, rest = rows[:500], rows[500:2500], rows[2500:]
        risks = pb.pn("Status ~ Seniority + Records + Income + Amount", early).predict(later)
        fair = later[(later.Status == 1) | (rng.random(len(later)) < 0.35)]
        for design, labelled in zip(runs, (later[risks > risks.median()], fair), strict=True):
            batch = with_levels_of(labelled, rest)
            first = pb.pn("Status ~ .", labelled, prior=applicants.Status.mean(), n_boot=0)
            fits = {
                "logistic": pb.pn("Status ~ .", labelled),
                "pbn": pb.pbn("Status ~ .", labelled, prior=first.prior),
                "adapt": first.adapt(batch),
                "logistic on all applicants": pb.pn("Status ~ .", later),
            }
            found = {name: scored(res, batch, batch.Status) for name, res in fits.items()}
            found["adapt"]["warned"] = 100 * has_note(fits["adapt"], "selected-on-inputs")
            runs[design].append(found)
    for design, found in runs.items():
        print(design, means(found), sep="\n")


def voters(folder, trials=100):
    """Who voted for Dole in 1996, when the only Clinton voters seen are strong Democrats?

    The fits get such rows from half of the respondents, and are scored on all of the other half,
    in 100 splits. The data are those of the American National Election Study, from statsmodels.
    """
    everyone = pb.datasets.load_anes(biased=False)
    everyone["vote"] = 1 * (everyone.vote == "Dole")
    formula = "vote ~ selfLR + ClinLR + DoleLR + age + educ + income"
    prior, runs = everyone.vote.mean(), []
    for rng in generators(trials):
        is_test = rng.random(len(everyone)) < 0.5
        train, test = everyone[~is_test], everyone[is_test]
        seen = train.query("vote == 1 or PID == 0")
        fits = {
            "logistic": pb.pn(formula, seen),
            "pn(prior)": pb.pn(formula, seen, prior=prior),
            "pbn": pb.pbn(formula, seen, prior=prior),
            "logistic on all voters": pb.pn(formula, train),
        }
        runs.append({name: scored(res, test, test.vote) for name, res in fits.items()})
    print(means(runs))


TASKS = {
    task.__name__: task
    for task in (lalonde, hospital, prevalence, diabetes, traffic, credit, voters)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="the folder of the tables")
    parser.add_argument("tasks", nargs="*", help=f"of {', '.join(TASKS)}; by default, all")
    args = parser.parse_args()
    warnings.simplefilter("ignore", pb.FitWarning)
    for name in args.tasks or TASKS:
        print(f"\n== {name}\n{inspect.getdoc(TASKS[name])}\n", flush=True)
        TASKS[name](args.folder)
