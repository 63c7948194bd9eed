# sc-SHC's test of given clusters, on one core. Writes its CPU seconds, then each cell's merged label.
library(Matrix)
library(scSHC)

arguments <- commandArgs(trailingOnly = TRUE)
counts <- as(t(readMM(file.path(arguments[1], "counts.mtx"))), "CsparseMatrix")
dimnames(counts) <- list(paste0("gene", seq_len(nrow(counts))), paste0("cell", seq_len(ncol(counts))))
clusters <- readLines(file.path(arguments[1], "clusters.txt"))
set.seed(0)
taken <- system.time(
  merged <- testClusters(counts, clusters, num_features = min(2500, nrow(counts)), parallel = FALSE, cores = 1)[[1]]
)
writeLines(c(taken[["user.self"]] + taken[["sys.self"]], merged), arguments[2])
