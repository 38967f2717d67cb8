"""From labelled images to a classifier, and to a ranking of features."""
