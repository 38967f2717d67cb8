"""Find defects from good samples alone."""
