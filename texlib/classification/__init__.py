"""Classify images and their pixels."""
