"""The ground that everything stands on: the image type, checks, files, threads, tiles and counting."""
