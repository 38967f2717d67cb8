"""Search a stored collection of images by texture."""
