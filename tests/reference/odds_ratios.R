# Contrasts through a spline and interactions, by marginaleffects and emmeans, on the rows of survey.R.
# From the repository root: Rscript tests/reference/odds_ratios.R
suppressMessages({library(emmeans); library(marginaleffects); library(splines)})
rows <- read.csv("tests/reference/survey_rows.csv", stringsAsFactors = TRUE)
fit <- glm(y ~ ns(a, 3) + g * log(s) + a:s, binomial, rows, epsilon = 1e-14)
scores <- model.matrix(fit) * residuals(fit, "response") / (1 - hatvalues(fit))
hc3 <- vcov(fit) %*% crossprod(scores) %*% vcov(fit)
options(marginaleffects_numDeriv = list(method = "Richardson"), marginaleffects_safe = FALSE)

scales <- list(
  odds_ratio = list(type = "link", comparison = "differenceavg", transform = exp),
  risk_ratio = list(type = "response", comparison = "lnratioavg", transform = exp),
  risk_difference = list(type = "response", comparison = "differenceavg")
)
cases <- list(
  spline = list(variables = list(a = c(-1, 2))),
  factor = list(variables = list(g = c("v", "w"))),
  by = list(variables = list(s = c(0.5, 2)), by = "g"),
  at = list(variables = list(a = c(-1, 2)), newdata = transform(rows, s = 1.5)),
  both = list(variables = list(a = c(-1, 2), g = c("u", "w")), cross = TRUE)
)
columns <- c("estimate", "conf.low", "conf.high", "p.value")
tables <- list()
for (case in names(cases)) for (scale in names(scales)) {
  found <- do.call(avg_comparisons, c(list(fit, vcov = hc3), cases[[case]], scales[[scale]]))
  tables[[paste(case, scale)]] <- data.frame(case, scale, as.data.frame(found)[columns])
}

grid <- emmeans(fit, ~a, at = list(a = c(2, -1), s = 1.5, g = "u"), vcov. = hc3, type = "response")
found <- summary(pairs(grid), infer = TRUE)[c("odds.ratio", "asymp.LCL", "asymp.UCL", "p.value")]
tables$emmeans <- data.frame(case = "emmeans", scale = "odds_ratio", setNames(found, columns))
write.csv(do.call(rbind, tables), "tests/reference/odds_ratios.csv", row.names = FALSE, quote = FALSE)
