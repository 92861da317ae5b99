# Adjusted PbN from the paper's formulas, in base R. It shares no code with the package.
# From the repository root: Rscript tests/reference/pbn.R
rows <- read.csv("data/overlapping.csv")
train <- rows[-(1:200), ]
held <- cbind(1, as.matrix(rows[1:200, c("x1", "x2")]))
prior <- 0.5; rho <- 0.2; phi <- 0.12
grid <- c(0.3, 0.5, 0.7, 1, 1.5, 2, 4)

x <- as.matrix(train[, c("x1", "x2")])
is_p <- train$label == 1
n <- nrow(x)

# A Gaussian product kernel with the normal reference bandwidth; no row sees itself.
density_of <- function(group) {
  h <- 1.06 * apply(x[group, ], 2, function(v) sqrt(mean((v - mean(v))^2))) * sum(group)^(-1 / 6)
  sapply(1:n, function(i) {
    others <- group & seq_len(n) != i
    mean(dnorm(x[others, 1], x[i, 1], h[1]) * dnorm(x[others, 2], x[i, 2], h[2]))
  })
}
p_p <- density_of(is_p)
p_b <- density_of(!is_p)
sigma <- pmax((prior * p_p + rho * p_b) / (prior * p_p + (1 - prior) * p_b), 0.01)

# The three terms of the risk are three blocks of rows in one weighted logistic regression.
fit_at <- function(k) {
  stacked <- rbind(x[is_p, ], x[!is_p, ], x)
  y <- rep(c(1, 0, 0), c(sum(is_p), sum(!is_p), n))
  w <- c(rep(prior / sum(is_p), sum(is_p)), rep(rho / sum(!is_p), sum(!is_p)),
         ifelse(is_p, prior / sum(is_p), rho / sum(!is_p)) * (1 - sigma^k) / sigma^k)
  coef(glm(y ~ stacked, quasibinomial, weights = w, control = list(epsilon = 1e-14, maxit = 100)))
}
path <- sapply(grid, fit_at)
fnr <- colMeans(held %*% path < 0)
best <- order(round((fnr - phi)^2, 12), abs(log(grid)))[1]

# Calibration puts the boundary midway between the two scores that give a rate of phi.
scores <- sort(held %*% path[, best])
shift <- -mean(scores[round(phi * length(scores)) + 0:1])

found <- list(sigma = sigma, fnr = fnr, k_star = grid[best], params = path[, best], shift = shift)
writeLines(c("name,value", sprintf("%s,%.15g", rep(names(found), lengths(found)), unlist(found))),
           "tests/reference/pbn.csv")
