# Runs the R column of docs/from-r.md. tests/test_from_r.py calls this in a folder of its own,
# which holds the page's data and cells.csv, and reads results.csv back.
read <- function(name) read.csv(paste0(name, ".csv"), stringsAsFactors = TRUE)
d <- read("d")
new <- read("new")
scores <- read("scores")
imputed <- split(read("imputed"), ~imputation)
f <- as.formula(readLines("formula.txt"))
set.seed(0)
se <- function(fit) sqrt(diag(vcov(fit)))

run <- function(code) {
  tryCatch(
    c("ran", paste(as.numeric(eval(parse(text = code), globalenv())), collapse = " ")),
    packageNotFoundError = function(e) c("skipped", conditionMessage(e)),
    error = function(e) c("failed", conditionMessage(e))
  )
}
results <- t(sapply(read.csv("cells.csv")$code, run, USE.NAMES = FALSE))
colnames(results) <- c("status", "output")
write.csv(results, "results.csv", row.names = FALSE)
