"""What the bridge tells Prometheus."""

from prometheus_client import Counter, Gauge

JOBS = Gauge("fairlog_kubernetes_jobs", "Jobs with a queue label that have not ended", ["state"])
BACKLOG = Gauge("fairlog_kubernetes_backlog", "Jobs that await a look by the bridge")
STEPS = Counter("fairlog_kubernetes_steps", "Steps carried out for Jobs", ["step"])
API_ERRORS = Counter("fairlog_kubernetes_api_errors", "Failed requests, by HTTP status; 0 is no answer", ["code"])
LISTS = Counter("fairlog_kubernetes_lists", "Full lists: one at the start, and one per expired watch", ["resource"])
REFUSED_RESOURCES = Gauge("fairlog_kubernetes_refused_resources", "Those of Kueue's resources that are refused")
