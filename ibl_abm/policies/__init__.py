"""Policies turn what a participant has experienced into choice probabilities."""
