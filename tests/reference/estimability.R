# Contrasts by emmeans, in designs with empty cells and aliased columns.
# From the repository root: Rscript tests/reference/estimability.R
suppressMessages(library(emmeans))
set.seed(1)
cells <- expand.grid(g = c("a", "b", "c", "d"), h = c("u", "v", "w"), stringsAsFactors = TRUE)
filled <- cells[!paste(cells$g, cells$h) %in% c("a v", "c w", "d w"), ]
rows <- filled[rep(seq_len(nrow(filled)), each = 60), ]
rows$x <- round(rnorm(nrow(rows)), 2)
rows$y <- rbinom(nrow(rows), 1, plogis(rnorm(nrow(filled), sd = 0.5)[gl(nrow(filled), 60)] + rows$x / 2))
rows$region <- factor(ifelse(rows$g %in% c("a", "b"), "north", "south"))
rows$dose <- ifelse(rows$g == "b", 1, rows$x)
write.csv(rows, "tests/reference/estimability_rows.csv", row.names = FALSE, quote = FALSE)

# Each case is a formula, the factor whose levels are paired, and the factor to split by.
cases <- list(
  c("y ~ g * h + x", "g", "h"),
  c("y ~ g * h + x", "h", "g"),
  c("y ~ g * h + x", "g", ""),
  c("y ~ g * h + x", "h", ""),
  c("y ~ 0 + g:h", "g", "h"),
  c("y ~ g + h", "g", "h"),
  c("y ~ region + g + h", "g", ""),
  c("y ~ region + g + h", "region", ""),
  c("y ~ region + g + h", "h", ""),
  c("y ~ g * dose", "g", "")
)
tables <- lapply(cases, function(case) {
  fit <- glm(as.formula(case[1]), binomial, rows, epsilon = 1e-10)
  x <- model.matrix(fit)[, !is.na(coef(fit))]
  bread <- vcov(fit, complete = FALSE)
  hc3 <- bread %*% crossprod(x * residuals(fit, "response") / (1 - hatvalues(fit))) %*% bread
  by <- if (nzchar(case[3])) case[3]
  grid <- emmeans(fit, case[2], by, weights = "outer", nesting = NULL, vcov. = hc3)
  holm <- summary(pairs(grid, adjust = "holm"))
  data.frame(
    formula = case[1], variable = case[2], by = case[3],
    level = if (is.null(by)) "" else holm[[by]], holm[c("contrast", "estimate", "SE")],
    holm = holm$p.value, tukey = summary(pairs(grid, adjust = "tukey"))$p.value
  )
})
write.csv(do.call(rbind, tables), "tests/reference/estimability.csv", row.names = FALSE, quote = FALSE)
