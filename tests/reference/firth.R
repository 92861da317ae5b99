# Firth's logistic regression by logistf: estimates, profile limits and likelihood-ratio p values.
# Run from the root of the repository. It writes firth_rows.csv and firth.csv.
library(logistf)
options(warn = 2)  # stop if logistf does not converge
set.seed(25)

draw <- function(case, positives, negatives, distance) {
  y <- rep(1:0, c(positives, negatives))
  n <- length(y)
  x1 <- rnorm(n) + distance * y
  data.frame(
    case, y, x1 = round(x1, 3), x2 = round(0.6 * x1 + rnorm(n), 3), x3 = round(rlnorm(n), 3),
    g = sample(c("a", "b", "c"), n, TRUE), w = sample(1:3, n, TRUE)
  )
}
near <- draw("near separation", 200, 80, 3.2)
lonely <- draw("a level in one class", 150, 150, 1)
lonely$g[1:6] <- "d"
reference <- draw("a rare reference level", 100, 200, 1)
reference$g[reference$g == "a"] <- "b"
reference$g[c(1, 101:103)] <- "a"
rows <- rbind(near, lonely, reference, draw("few rows", 14, 10, 1), draw("weights", 20, 12, 1.2))
write.csv(rows, "tests/reference/firth_rows.csv", row.names = FALSE)

exact <- logistf.control(maxit = 500, lconv = 1e-10, gconv = 1e-9, xconv = 1e-9)
exact_limits <- logistpl.control(maxit = 2000, maxstep = 0.2, lconv = 1e-10, xconv = 1e-9)
tables <- lapply(split(rows, rows$case), function(data) {
  if (data$case[1] != "weights") data$w <- 1
  data$g <- factor(data$g)
  fitted <- function(alpha) {
    logistf(y ~ x1 + x2 + x3 + g, data, weights = w, alpha = alpha, control = exact,
            plcontrol = exact_limits)
  }
  fit <- fitted(0.05)
  wide <- fitted(0.02)
  joint <- logistftest(fit, test = grep("^g", names(coef(fit))), control = exact)
  data.frame(
    case = data$case[1], term = names(coef(fit)), estimate = coef(fit), error = sqrt(diag(fit$var)),
    low = fit$ci.lower, high = fit$ci.upper, p = fit$prob,
    low_02 = wide$ci.lower, high_02 = wide$ci.upper, p_of_g = joint$prob
  )
})
write.csv(do.call(rbind, tables), "tests/reference/firth.csv", row.names = FALSE)
