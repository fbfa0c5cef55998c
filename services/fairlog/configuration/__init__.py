"""Configuration as code: what files say, less what a pool has already."""
