# DESeq2, edgeR and limma-voom for two groups.
# Usage: Rscript peers.R METHODS TABLE...
# A TABLE has ids in its first column and samples named A... or B.... Each TABLE.out gets the p-values and adjusted
# p-values of the comma-separated METHODS, and TABLE.seconds their CPU time.
arguments <- commandArgs(trailingOnly = TRUE)
chosen <- strsplit(arguments[1], ",")[[1]]

expressed <- function(counts, group) {
  data <- edgeR::DGEList(counts, group = group)
  edgeR::calcNormFactors(data[edgeR::filterByExpr(data), , keep.lib.sizes = FALSE])
}

# Each follows its own manual's quick start, and returns p-values and adjusted p-values with the ids as row names.
methods <- list(
  DESeq2 = function(counts, group) {
    data <- DESeq2::DESeqDataSetFromMatrix(counts, data.frame(group = group), ~group)
    as.data.frame(DESeq2::results(DESeq2::DESeq(data, quiet = TRUE)))[c("pvalue", "padj")]
  },
  edgeR = function(counts, group) {
    design <- model.matrix(~group)
    fit <- edgeR::glmQLFit(edgeR::estimateDisp(expressed(counts, group), design), design)
    edgeR::topTags(edgeR::glmQLFTest(fit, coef = 2), n = Inf)$table[c("PValue", "FDR")]
  },
  voom = function(counts, group) {
    design <- model.matrix(~group)
    fit <- limma::eBayes(limma::lmFit(limma::voom(expressed(counts, group), design), design))
    limma::topTable(fit, coef = 2, number = Inf)[c("P.Value", "adj.P.Val")]
  }
)
for (package in c(DESeq2 = "DESeq2", edgeR = "edgeR", voom = "edgeR")[chosen]) suppressMessages(loadNamespace(package))

for (path in arguments[-1]) {
  counts <- as.matrix(read.delim(path, row.names = 1))
  group <- factor(substr(colnames(counts), 1, 1))
  result <- data.frame(feature = rownames(counts))
  seconds <- c()
  for (name in chosen) {
    spent <- system.time(found <- suppressMessages(methods[[name]](counts, group)), gcFirst = FALSE)
    result[paste0(name, c(" p_value", " p_adjusted"))] <- found[match(result$feature, rownames(found)), ]
    seconds[name] <- spent[["user.self"]] + spent[["sys.self"]]
  }
  writeLines(format(seconds), paste0(path, ".seconds"))
  write.table(result, paste0(path, ".out"), sep = "\t", quote = FALSE, row.names = FALSE)
}
