# The ratio tests of edgeR and CircTest for two groups.
# Usage: Rscript ratio.R METHOD CIRCULAR LINEAR OUT [CIRCTEST_FOLDER]
# The tables have ids in their first column and samples named A... or B.... OUT gets the p-values and the CPU seconds.
arguments <- commandArgs(trailingOnly = TRUE)
circular <- read.delim(arguments[2], row.names = 1)
linear <- read.delim(arguments[3], row.names = 1)
group <- as.integer(factor(substr(colnames(circular), 1, 1)))

# As the edgeR guide tests methylated against unmethylated reads, but with each kind normalised by itself.
interaction <- function(...) {
  kept <- edgeR::filterByExpr(circular, group = group, ...)
  halves <- lapply(list(circular, linear), function(counts) edgeR::calcNormFactors(edgeR::DGEList(counts[kept, ])))
  colnames(halves[[2]]) <- paste0(colnames(linear), "_linear")
  is_circular <- rep(1:0, each = length(group))
  design <- cbind(model.matrix(~ 0 + factor(rep(seq_along(group), 2))), is_circular, is_circular * (group == 2))
  data <- edgeR::estimateDisp(cbind(halves[[1]], halves[[2]]), design, robust = TRUE)
  tested <- edgeR::glmQLFTest(edgeR::glmQLFit(data, design, robust = TRUE), coef = ncol(design))
  setNames(tested$table$PValue, rownames(circular)[kept])
}

methods <- list(
  edgeR = interaction,
  `edgeR-low` = function() interaction(min.count = 3, min.total.count = 10),
  CircTest = function() {
    for (script in c("Circ.filter.R", "Circ.test.R")) source(file.path(arguments[5], "R", script))
    tables <- lapply(list(circular, linear), function(counts) cbind(id = rownames(counts), counts))
    kept <- rownames(Circ.filter(tables[[1]], tables[[2]], sum(group == 1), 3, 5, 0.01, circle_description = 1))
    tested <- Circ.test(tables[[1]][kept, ], tables[[2]][kept, ], group = group, circle_description = 1)
    setNames(tested$p.val, kept)
  }
)
suppressMessages(library(if (arguments[1] == "CircTest") "aod" else "edgeR", character.only = TRUE))
spent <- system.time(p <- suppressWarnings(suppressMessages(methods[[arguments[1]]]())))
result <- data.frame(feature = names(p), p_value = p, seconds = spent[["user.self"]] + spent[["sys.self"]])
write.table(result, arguments[4], sep = "\t", quote = FALSE, row.names = FALSE)
