# Weighted logistic regressions of a clustered survey, by the survey package.
# From the repository root: Rscript tests/reference/survey.R
suppressMessages(library(survey))
set.seed(1)
m <- 45
cluster <- rep(seq_len(m), sample(5:20, m, TRUE))
n <- length(cluster)
a <- rnorm(n) + rnorm(m)[cluster]
rows <- data.frame(cluster, a = round(a, 3), s = round(exp(0.3 * a + 0.5 * rnorm(n)), 3),
                   g = sample(c("u", "v", "w"), n, TRUE, c(0.6, 0.3, 0.1)))
rows$y <- rbinom(n, 1, plogis(-0.5 + rows$a - 0.4 * rows$s + (rows$g == "v") + rnorm(m)[cluster]))
rows$w <- round(200 * exp(0.5 * rnorm(m)[cluster] + 0.3 * rnorm(n) + 0.7 * (1 - rows$y)), 2)
rows$equal <- 33.8
write.csv(rows, "tests/reference/survey_rows.csv", row.names = FALSE, quote = FALSE)

weighted <- svydesign(~cluster, weights = ~w, data = rows)
designs <- list(
  weighted = weighted,
  equal = svydesign(~cluster, weights = ~equal, data = rows),
  # A known prior is post-stratification on the label.
  prior = postStratify(weighted, ~y, data.frame(y = 0:1, Freq = 1000 * c(0.8, 0.2)))
)
lines <- lapply(names(designs), function(name) {
  fit <- svyglm(y ~ g + a + s, designs[[name]], family = quasibinomial(), epsilon = 1e-14)
  sprintf("%s,%s,%.10g,%.10g", name, names(coef(fit)), coef(fit), SE(fit))
})
writeLines(c("design,name,estimate,error", unlist(lines)), "tests/reference/survey.csv")
