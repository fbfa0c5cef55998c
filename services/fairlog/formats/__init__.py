"""Files in: events, Kubernetes and Kueue manifests, and queues.yaml. Nothing else knows their shapes."""
