# Write signs.csv: R's signed-rank test of each set of gaps. Run from the repository's root.
set.seed(1)
whole <- function(n, spread) round(rnorm(n, spread / 2, spread))
sets <- c(
  list(c(rep(0, 22), 1:8)),
  lapply(c(6, 9, 13, 14, 30, 50), function(n) sample(n * 3, n) * sample(c(-1, 1, 1), n, TRUE)),
  lapply(c(18, 20, 25, 30, 40, 60, 100, 300), whole, spread = 3),
  lapply(c(16, 24, 35, 80), whole, spread = 20)
)
rows <- lapply(sets, function(gaps) {
  exact <- all(gaps != 0) && !anyDuplicated(abs(gaps))
  test <- wilcox.test(gaps, exact = exact, conf.int = TRUE, tol.root = 1e-9)
  left <- gaps[gaps != 0]
  sums <- outer(left, left, "+")
  data.frame(
    gaps = paste(gaps, collapse = " "),
    V = test$statistic,
    # R finds this by a search that can stop anywhere between the two middle averages.
    estimate = median(sums[!lower.tri(sums)]) / 2,
    low = round(test$conf.int[1], 6),
    high = round(test$conf.int[2], 6),
    p = wilcox.test(gaps, exact = exact, correct = FALSE)$p.value
  )
})
write.csv(do.call(rbind, rows), "tests/reference/signs.csv", row.names = FALSE)
