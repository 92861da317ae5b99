# The PU likelihood of both sampling designs, maximised in base R. It shares no code with the package.
# From the repository root: Rscript tests/reference/pu.R
set.seed(1)
n <- 700
a <- rnorm(n)
rows <- data.frame(a = round(a, 3), s = round(exp(0.5 * (a + rnorm(n))), 3),
                   g = sample(c("u", "v", "w"), n, TRUE), w = sample(1:2, n, TRUE))
positive <- runif(n) < plogis(-1 + rows$a + 0.5 * rows$s - 0.7 * (rows$g == "v"))
rows$y <- as.integer(positive & runif(n) < 0.6)
write.csv(rows, "tests/reference/pu_rows.csv", row.names = FALSE, quote = FALSE)

prior <- 0.4
x <- model.matrix(~ g + a + s, rows)
n_p <- sum(rows$w[rows$y == 1])
n_u <- sum(rows$w[rows$y == 0])

# The chance that a row is a labelled one, from its probability f of being positive.
labelled <- list(
  "case-control" = function(f) n_p * f / (n_p * f + prior * n_u),
  "single" = function(f) f * n_p / ((n_p + n_u) * prior)
)

maximise <- function(design) {
  loglik <- function(b) sum(rows$w * dbinom(rows$y, 1, labelled[[design]](plogis(x %*% b)), log = TRUE))
  control <- list(fnscale = -1, reltol = 1e-15, maxit = 5000, ndeps = rep(1e-5, ncol(x)))
  fits <- lapply(1:10, function(i) optim(rnorm(ncol(x), sd = 0.5), loglik, method = "BFGS", control = control))
  best <- fits[[which.max(sapply(fits, `[[`, "value"))]]
  sprintf("%s,%s,%.10g", design, c(colnames(x), "llf"), c(best$par, best$value))
}
writeLines(c("sampling,name,value", unlist(lapply(names(labelled), maximise))), "tests/reference/pu.csv")
