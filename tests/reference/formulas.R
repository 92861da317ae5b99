# R's model matrices for the formulas in formulas.txt, on training rows and on new ones.
# From the repository root: Rscript tests/reference/formulas.R
library(splines)
set.seed(1)
n <- 44
rows <- data.frame(
  y = rep(0:1, n / 2),
  x = round(rnorm(n), 2), z = round(rnorm(n), 2), t = round(rlnorm(n, 1, 1), 2),
  base = sample(c(2, 3, 10), n, TRUE), k = sample(0:4, n, TRUE), d = rbinom(n, 1, 0.5),
  a = runif(n) < 0.5, b = runif(n) < 0.4,
  g = sample(c("north", "south", "west"), n, TRUE), h = sample(c("f", "m"), n, TRUE),
  o = sample(c("low", "mid", "top"), n, TRUE),
  spent = round(pmax(rnorm(n, 0.3), 0), 2)
)
# Columns with missing values: a number, a logical and text.
rows$u <- replace(round(rnorm(n), 2), c(2, 7, 11, 12, 19, 30, 38, 41), NA)
rows$v <- replace(runif(n) < 0.5, c(3, 7, 8, 21, 22, 39), NA)
rows$w <- replace(sample(c("p", "q", "r"), n, TRUE), c(5, 6, 19, 27, 40), NA)
rows$x[43:44] <- c(-4, 3.5)  # new rows beyond every knot and break
write.csv(rows, "tests/reference/formulas.csv", row.names = FALSE, quote = FALSE)

# The level "high" has no rows. Ordered factors get the same contrasts as others.
rows$o <- ordered(rows$o, c("low", "mid", "high", "top"))
rows$g <- factor(rows$g)
options(contrasts = c("contr.treatment", "contr.treatment"))
train <- rows[1:36, ]
new <- rows[37:44, ]

number <- function(values) paste(sprintf("%.10g", values), collapse = " ")
out <- file("tests/reference/formulas.out", "w")
for (right in readLines("tests/reference/formulas.txt")) {
  frame <- suppressWarnings(model.frame(as.formula(paste("y ~", right)), train, drop.unused.levels = TRUE))
  terms <- attr(frame, "terms")
  fitted <- model.matrix(terms, frame)
  later <- suppressWarnings(model.frame(terms, new, xlev = .getXlevels(terms, frame)))
  both <- rbind(fitted, model.matrix(terms, later, attr(fitted, "contrasts")))
  # A block: the formula, the rows that are kept, and then each column's name and values.
  writeLines(c(right, number(as.integer(rownames(both)) - 1)), out)
  writeLines(c(paste(colnames(both), apply(both, 2, number), sep = "\t"), ""), out)
}
close(out)
