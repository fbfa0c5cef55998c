"""YuniKorn's queues.yaml as one batch of events per partition."""
