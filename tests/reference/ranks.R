# Write ranks_scores.csv and ranks.csv: tests across data sets. Run from the repository's root.
library(PMCMRplus)
set.seed(1)
table_of <- function(n, k, digits) round(outer(rnorm(n, 80, 8), seq(0, 2, length.out = k), "+") +
  matrix(rnorm(n * k), n), digits)
cases <- list(few = table_of(6, 3, 5), many = table_of(25, 6, 5), tied = table_of(40, 4, 0))
scores <- list()
rows <- list()
for (case in names(cases)) {
  y <- cases[[case]]
  dimnames(y) <- list(seq_len(nrow(y)), letters[seq_len(ncol(y))])
  scores[[case]] <- data.frame(case, data = c(row(y)), method = colnames(y)[col(y)], score = c(y))
  pairs <- t(combn(colnames(y), 2))
  nemenyi <- frdAllPairsNemenyiTest(y)$p.value
  each <- function(test) apply(pairs, 1, function(pair) test(y[, pair[1]] - y[, pair[2]])$p.value)
  signed <- each(function(gaps) wilcox.test(gaps, exact = case != "tied", correct = FALSE))
  lower <- each(function(gaps) t.test(gaps, mu = -1.5, alternative = "greater"))
  upper <- each(function(gaps) t.test(gaps, mu = 1.5, alternative = "less"))
  rows[[case]] <- data.frame(
    case, first = pairs[, 1], second = pairs[, 2],
    friedman = friedman.test(y)$p.value,
    critical = qtukey(0.95, ncol(y), Inf) * sqrt(ncol(y) * (ncol(y) + 1) / (12 * nrow(y))),
    p.nemenyi = nemenyi[pairs[, 2:1]],
    p.value = signed, p.adjusted = p.adjust(signed, "holm"),
    p.lower = lower, p.upper = upper, p.tost = p.adjust(pmax(lower, upper), "holm")
  )
}
write.csv(do.call(rbind, scores), "tests/reference/ranks_scores.csv", row.names = FALSE)
write.csv(do.call(rbind, rows), "tests/reference/ranks.csv", row.names = FALSE)
