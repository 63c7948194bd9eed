"""The steps of the circRNA analysis."""
