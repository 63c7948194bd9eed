# bluster's bootstrap of a fixed PCA. Prints the seconds spent once, and those spent on the replicates.
#   Rscript bluster.R COMPONENTS.tsv REPLICATES
arguments <- commandArgs(trailingOnly = TRUE)
components <- as.matrix(read.delim(arguments[1], header = FALSE))
clusterer <- bluster::NNGraphParam(k = 15, cluster.fun = "leiden", cluster.args = list(objective_function = "modularity"))
once <- system.time(clusters <- bluster::clusterRows(components, clusterer))[["elapsed"]]
each <- system.time(bluster::bootstrapStability(
    components, clusters = clusters, iterations = as.integer(arguments[2]), BLUSPARAM = clusterer
))[["elapsed"]]
cat(sprintf("[%f, %f]\n", once, each))
