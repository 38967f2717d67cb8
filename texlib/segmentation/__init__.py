"""Divide an image into regions of one texture."""
