"""Cores, memory, workers, progress, provenance and the declaration of options."""
