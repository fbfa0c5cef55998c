"""Accepts or rejects an event, before anything is changed."""
