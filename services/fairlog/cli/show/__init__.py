"""Answers as tables and descriptions that are safe to print, and where `fairlog get` asks for them."""
