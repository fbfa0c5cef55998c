"""The archive's files: where they lie, what they hold, and how they are read and written. Every call here blocks."""
