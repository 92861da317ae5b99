# Logistic regressions and means of a stratified survey, by the survey package.
# From the repository root: Rscript tests/reference/strata.R
suppressMessages(library(survey))
set.seed(2)
per_stratum <- c(2, 2, 2, 2, 2, 2, 3, 3, 4, 5, 7, 2)
m <- sum(per_stratum)
cluster <- rep(seq_len(m), sample(8:25, m, TRUE))
stratum <- rep(seq_along(per_stratum), per_stratum)[cluster]
n <- length(cluster)
rows <- data.frame(stratum, psu = sequence(per_stratum)[cluster],
                   a = round(rnorm(n) + 0.5 * rnorm(m)[cluster] + 0.1 * stratum, 3),
                   g = sample(c("u", "v", "w"), n, TRUE, c(0.5, 0.3, 0.2)))
rows$y <- rbinom(n, 1, plogis(-1 + rows$a + (rows$g == "v") + 0.5 * rnorm(m)[cluster] + sin(stratum)))
rows$w <- round(200 * exp(0.4 * cos(stratum) + 0.3 * rnorm(n) + 0.5 * (1 - rows$y)), 2)
rows$f <- sample(1:3, n, TRUE)
# One of the two clusters of stratum 1, and one of the seven of stratum 11, lack this column.
rows$gaps <- ifelse(cluster %in% c(1, 30) | runif(n) < 0.05, NA, rows$a)
write.csv(rows, "tests/reference/strata_rows.csv", row.names = FALSE, quote = FALSE, na = "")

rows$one <- 1
survey <- function(ids, strata = ~stratum, weights = ~w, data = rows)
  svydesign(ids, strata = strata, weights = weights, data = data, nest = TRUE)
# A known prior is post-stratification on the label.
with_prior <- function(design) postStratify(design, ~y, data.frame(y = 0:1, Freq = c(800, 200)))
designs <- list(
  clusters = survey(~psu),
  clusters_unweighted = survey(~psu, weights = ~one),
  clusters_prior = with_prior(survey(~psu)),
  rows = survey(~1),
  rows_unweighted = survey(~1, weights = ~one),
  rows_prior = with_prior(survey(~1)),
  rows_repeated = survey(~1, data = rows[rep(seq_len(n), rows$f), ]),
  label = survey(~1, ~y),
  label_prior = with_prior(survey(~1, ~y, ~one)),
  clusters_gaps = survey(~psu),
  rows_gaps = survey(~1)
)
line <- function(design, name, found) sprintf("%s,%s,%.10g,%.10g", design, name, coef(found), SE(found))
lines <- lapply(names(designs), function(name) {
  formula <- if (endsWith(name, "gaps")) y ~ g + gaps else y ~ g + a
  fit <- svyglm(formula, designs[[name]], family = quasibinomial(), epsilon = 1e-14)
  line(name, names(coef(fit)), fit)
})

# The performance of the score a - 0.5.
scores <- lapply(c("clusters", "rows"), function(name) {
  design <- update(designs[[name]], called = 1 * (a >= 0.5))
  name <- paste0(name, "_scored")
  c(line(name, "accuracy", svymean(~I(1 * (called == y)), design)),
    line(name, "recall", svyratio(~I(called * y), ~y, design)),
    line(name, "precision", svyratio(~I(called * y), ~called, design)))
})
writeLines(c("design,name,estimate,error", unlist(lines), unlist(scores)), "tests/reference/strata.csv")
