"""Searches for a better policy, or for the least hardware, by running the same jobs again and again."""
