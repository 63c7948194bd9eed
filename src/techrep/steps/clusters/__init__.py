"""The steps of the cluster analysis."""
