# Rubin's rules by mice and mitools, over five imputations of some rows of survey.R.
# From the repository root: Rscript tests/reference/pooling.R
suppressMessages({library(mice); library(mitools); library(marginaleffects)})
set.seed(1)
rows <- read.csv("tests/reference/survey_rows.csv", stringsAsFactors = TRUE)[1:240, c("y", "a", "s", "g")]
rows$a[sample(240, 70)] <- NA
rows$g[sample(240, 40)] <- NA
imputed <- mice(rows, m = 5, printFlag = FALSE)
long <- complete(imputed, "long")[c(".imp", names(rows))]
write.csv(long, "tests/reference/pooling_rows.csv", row.names = FALSE, quote = FALSE)

# The fits carry the HC3 covariance, which mice reads through vcov() and tidy().
vcov.hc3 <- function(object, ...) object$hc3
tidy.hc3 <- function(x, ...) {
  data.frame(term = names(coef(x)), estimate = coef(x), std.error = sqrt(diag(x$hc3)))
}
registerS3method("vcov", "hc3", vcov.hc3)
registerS3method("tidy", "hc3", tidy.hc3, asNamespace("generics"))
fits <- function(formula) lapply(complete(imputed, "all"), function(data) {
  fit <- glm(formula, binomial, data, epsilon = 1e-14)
  scores <- model.matrix(fit) * residuals(fit, "response") / (1 - hatvalues(fit))
  fit$hc3 <- vcov(fit) %*% crossprod(scores) %*% vcov(fit)
  structure(fit, class = c("hc3", class(fit)))
})
full <- fits(y ~ g + a + I(a^2) + s)
pooled <- pool(full)
table <- summary(pooled, conf.int = TRUE)[c("term", "estimate", "std.error", "statistic", "p.value")]
table[c("conf.low", "conf.high")] <- summary(pooled, conf.int = TRUE)[c("conf.low", "conf.high")]
table[c("df", "fmi")] <- pooled$pooled[c("df", "fmi")]
table$mitools <- sqrt(diag(vcov(MIcombine(full))))
write.csv(table, "tests/reference/pooling.csv", row.names = FALSE, quote = FALSE)

tests <- rbind(
  g = D1(as.mira(full), as.mira(fits(y ~ a + I(a^2) + s)))$result[1, 1:4],
  a = D1(as.mira(full), as.mira(fits(y ~ g + s)))$result[1, 1:4]
)
colnames(tests) <- c("statistic", "df", "df.denom", "p.value")
write.csv(tests, "tests/reference/pooling_tests.csv", quote = FALSE)

# A risk ratio in each data set, pooled on the log scale.
each <- do.call(rbind, lapply(full, function(fit) as.data.frame(avg_comparisons(
  fit, variables = list(a = c(-1, 1)), comparison = "lnratioavg", vcov = fit$hc3, newdata = fit$data
))))
ratio <- pool.scalar(each$estimate, each$std.error^2, n = 240, k = length(coef(full[[1]])))
ends <- exp(ratio$qbar + c(0, -1, 1) * qt(0.975, ratio$df) * sqrt(ratio$t))
write.csv(
  data.frame(estimate = ends[1], conf.low = ends[2], conf.high = ends[3]),
  "tests/reference/pooling_contrast.csv", row.names = FALSE, quote = FALSE
)
