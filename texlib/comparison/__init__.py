"""Which feature suits a labelled set of images."""
