"""Any feature, by its name or as a user's function, for windows and for whole images."""
