"""Our own descriptor: local patterns at four scales, whitened without labels. docs/methods.md explains it."""
