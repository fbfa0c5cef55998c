"""Kubernetes objects as events. Each function takes `Fields`, from a file or from the API."""
