"""What is derived from a segment when it is sealed, and the questions that it answers without a replay."""
