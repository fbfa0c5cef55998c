"""Reads the state and makes decisions. Nothing here changes what a snapshot holds."""
