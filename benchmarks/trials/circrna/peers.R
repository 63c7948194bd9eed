# DESeq2 and edgeR, each as its manual's quick start runs it. R takes seconds to load them, so one process serves many tables.
# Each line of the input names a folder with counts.tsv and design.tsv, whose columns named tested... are tested.
# The folder gets adjusted.tsv, and the line is echoed.
suppressMessages(library(DESeq2))

with_deseq2 <- function(counts, design, tested) {
  data <- DESeqDataSetFromMatrix(counts, data.frame(row.names = colnames(counts)), design)
  if (sum(tested) == 1) {
    results(DESeq(data, quiet = TRUE), name = colnames(design)[tested])$padj
  } else {
    results(DESeq(data, test = "LRT", reduced = design[, !tested, drop = FALSE], quiet = TRUE))$padj
  }
}

with_edger <- function(counts, design, tested) {
  data <- edgeR::DGEList(counts)
  data <- edgeR::calcNormFactors(data[edgeR::filterByExpr(data, design), , keep.lib.sizes = FALSE])
  fit <- edgeR::glmQLFit(edgeR::estimateDisp(data, design), design)
  found <- edgeR::topTags(edgeR::glmQLFTest(fit, coef = which(tested)), n = Inf)$table
  found$FDR[match(rownames(counts), rownames(found))]
}

input <- file("stdin", "r")
while (length(folder <- readLines(input, 1))) {
  counts <- as.matrix(read.delim(file.path(folder, "counts.tsv"), row.names = 1))
  design <- as.matrix(read.delim(file.path(folder, "design.tsv")))
  # A peer that stops, as on counts with a zero in every row, is left out of that trial.
  run <- function(method) {
    tryCatch(suppressWarnings(suppressMessages(method(counts, design, startsWith(colnames(design), "tested")))), error = function(e) NA)
  }
  adjusted <- data.frame(feature = rownames(counts), DESeq2 = run(with_deseq2), edgeR = run(with_edger))
  write.table(adjusted, file.path(folder, "adjusted.tsv"), sep = "\t", quote = FALSE, row.names = FALSE)
  cat(folder, "\n", sep = "")
  flush(stdout())
}
