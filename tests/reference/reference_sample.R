# The negatives of survey_rows.csv raked to the means of a reference sample, strata_rows.csv, and the
# variance that its noise adds to the coefficients: svymean's, through numerical derivatives.
# From the repository root: Rscript tests/reference/reference_sample.R
suppressMessages(library(survey))
rows <- read.csv("tests/reference/survey_rows.csv")
reference <- read.csv("tests/reference/strata_rows.csv")
reference <- transform(reference, a = gaps - 0.7, one = 1, id = 10 * stratum + psu)
prior <- 0.3
rho <- 0.25
z <- model.matrix(~ a + g, rows)
positive <- rows$y == 1

coefficients <- function(known) {
  share <- 1 / ave(rows$y, rows$y, FUN = length)
  weight <- share * ifelse(positive, prior, rho)
  negatives <- svydesign(~1, weights = share[!positive], data = rows[!positive, ])
  totals <- setNames(c(1, known), colnames(z)) - colSums(weight * z)
  raked <- calibrate(negatives, ~ a + g, totals, calfun = "raking", epsilon = 1e-12)
  weight[!positive] <- weight[!positive] + weights(raked)
  coef(glm(y ~ a + s, quasibinomial(), rows, weights = weight, epsilon = 1e-14))
}

designs <- list(
  plain = svydesign(~1, weights = ~one, data = reference),
  clusters = svydesign(~id, weights = ~w, data = reference),
  strata = svydesign(~psu, strata = ~stratum, weights = ~w, data = reference, nest = TRUE)
)
lines <- lapply(names(designs), function(name) {
  complete <- subset(designs[[name]], !is.na(a))
  means <- svymean(~ a + g, complete)
  free <- c("a", "gv", "gw")
  known <- coef(means)[free]
  jacobian <- sapply(1:3, function(j) {
    step <- 1e-4 * (1:3 == j)
    (coefficients(known + step) - coefficients(known - step)) / 2e-4
  })
  added <- jacobian %*% vcov(means)[free, free] %*% t(jacobian)
  sprintf("%s,%d,%s,%.10g,%.10g", name, degf(complete), c(names(coef(means)), "Intercept", "slope a", "slope s"),
          c(coef(means), coefficients(known)), c(SE(means)^2, diag(added)))
})
writeLines(c("design,df,name,estimate,variance", unlist(lines)), "tests/reference/reference_sample.csv")
