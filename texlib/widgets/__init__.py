"""Search results as pictures, and the panel that searches with a mouse."""
