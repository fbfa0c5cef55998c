"""Kueue's objects, v1beta1 and v1beta2, as events."""
