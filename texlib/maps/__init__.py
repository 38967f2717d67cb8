"""Maps of images that do not fit in memory, from file to file."""
