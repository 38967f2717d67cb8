"""The protocols behind the notebooks. Each takes an `ImageSet` and returns a tidy DataFrame.

Import the module you need: ``from texlib.experiments import set1``.
"""
