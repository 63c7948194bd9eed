"""The Python functions: arguments in, results out."""
