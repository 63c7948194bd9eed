"""Counts, annotations, models and label tables of single cells."""
