"""A quota and fair-share scheduler for shared compute, whose whole history is a log."""
