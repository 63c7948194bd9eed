"""The two models of the circRNA analysis. Each is a module that ends with its record."""
