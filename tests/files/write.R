# Write one table in the formats of R, Stata, SAS and SPSS. Run in this folder; needs haven.
set.seed(1)
n <- 40
rows <- data.frame(
  x = round(rnorm(n), 2),
  g = sample(c("low", "high", "medium rare"), n, TRUE),
  y = rbinom(n, 1, 0.5)
)
rows$x[3] <- NA
rows$x[4] <- 0
write.csv(rows, "rows.csv", row.names = FALSE)
write.table(rows, "spaces.txt")
write.table(rows, "tabs.txt", sep = "\t", quote = FALSE)
saveRDS(rows, "rows.rds")
haven::write_dta(rows, "rows.dta")
haven::write_sas(rows, "rows.sas7bdat")
haven::write_xpt(rows, "version8.xpt", name = "rows")
padded <- transform(rows, note = c(strrep("a", 29), rep("b", n - 1)))
haven::write_xpt(padded, "padded.xpt", version = 5)
haven::write_sav(rows, "rows.sav")
rows$g <- factor(rows$g, c("low", "medium rare", "high"))
haven::write_dta(rows, "labelled.dta")
