# The negatives of survey_rows.csv raked to known margins by the survey package, and then glm.
# From the repository root: Rscript tests/reference/margins.R
suppressMessages(library(survey))
rows <- read.csv("tests/reference/survey_rows.csv")
prior <- 0.3
rho <- 0.25
known <- c(`(Intercept)` = 1, a = 0.1, gv = 0.33, gw = 0.12)
z <- model.matrix(~ a + g, rows)
positive <- rows$y == 1

lines <- lapply(c("equal", "w"), function(name) {
  share <- rows[[name]] / ave(rows[[name]], rows$y, FUN = sum)
  weight <- share * ifelse(positive, prior, rho)
  negatives <- svydesign(~1, weights = share[!positive], data = rows[!positive, ])
  raked <- calibrate(negatives, ~ a + g, known - colSums(weight * z), calfun = "raking",
                     epsilon = 1e-12)
  weight[!positive] <- weight[!positive] + weights(raked)
  fit <- glm(y ~ a + s, quasibinomial(), rows, weights = weight, epsilon = 1e-14)
  effective <- sum(weight[!positive])^2 / sum(weight[!positive]^2)
  sprintf("%s,%s,%.10g", name, c(names(coef(fit)), "effective"), c(coef(fit), effective))
})
writeLines(c("weights,name,value", unlist(lines)), "tests/reference/margins.csv")
