# Contrasts by emmeans, an AUC by pROC, and rates by survey, on the rows of survey.R.
# From the repository root: Rscript tests/reference/contrasts.R
suppressMessages({library(emmeans); library(pROC); library(survey)})
rows <- read.csv("tests/reference/survey_rows.csv", stringsAsFactors = TRUE)
fit <- glm(y ~ g * a + s, binomial, rows, epsilon = 1e-14)
scores <- model.matrix(fit) * residuals(fit, "response") / (1 - hatvalues(fit))
hc3 <- vcov(fit) %*% crossprod(scores) %*% vcov(fit)

grids <- list(
  linear = emmeans(fit, "g", at = list(a = 1), vcov. = hc3),
  prob = emmeans(fit, "g", counterfactuals = "g", vcov. = hc3)
)
tables <- lapply(names(grids), function(which) {
  holm <- summary(pairs(grids[[which]], adjust = "holm"))
  tukey <- summary(pairs(grids[[which]], adjust = "tukey"))
  data.frame(which, holm[c("contrast", "estimate", "SE")], holm = holm$p.value, tukey = tukey$p.value)
})
write.csv(do.call(rbind, tables), "tests/reference/contrasts.csv", row.names = FALSE, quote = FALSE)

rows$p <- fitted(fit)
rows$called <- 1 * (rows$p >= 0.5)
rows$brier <- (rows$y - rows$p)^2
delong <- ci.auc(roc(rows$y, rows$p, quiet = TRUE))
design <- svydesign(~cluster, weights = ~w, data = rows)
ends <- function(found) c(coef(found), confint(found, df = degf(design)))
recall <- svyciprop(~called, subset(design, y == 1), method = "logit")
measures <- rbind(
  auc = delong[c(2, 1, 3)],
  recall = c(coef(recall), confint(recall)),
  brier = ends(svymean(~brier, design))
)
colnames(measures) <- c("estimate", "conf.low", "conf.high")
write.csv(measures, "tests/reference/measures.csv", quote = FALSE)
