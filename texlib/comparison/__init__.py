"""Rank features on a user's own labelled images."""
