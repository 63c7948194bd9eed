"""Whether the border between two clusters is noise, a gradient or a gap, from the counts and the labels alone."""
