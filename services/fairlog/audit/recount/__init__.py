"""A second set of books, kept from events and decisions alone.

It uses no code of the engine, so that one bug cannot both break a limit and hide that.
"""
