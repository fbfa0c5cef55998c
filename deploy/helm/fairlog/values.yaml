# A secret is always named here, never written here. It must be in the release's namespace.

image:
  repository: ""  # required: where you pushed the image that deploy/Dockerfile builds
  tag: ""  # by default the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: []  # names

ipFamily: IPv4  # IPv6 if that is the cluster's only family, or its primary one

kafka:
  bootstrapServers: ""  # required: HOST:PORT, with commas between
  topicPrefix: fairlog
  # These three shape the topics, which the first service to start makes.
  partitions: 16
  replication: 3
  minIsr: 2
  sessionTimeoutMs: 10000
  compression: gzip
  tls: false  # with the system's authorities; caSecret and certificateSecret also turn it on
  caSecret: ""  # key: ca.crt
  certificateSecret: ""  # keys: tls.crt, tls.key
  credentialsSecret: ""  # keys: username, password; turns SASL on
  username: ""  # in place of that Secret's key
  saslMechanism: PLAIN
  tokenUrl: ""  # for OAUTHBEARER, with the client's id and secret as the credentials
  tokenScope: ""
  # The two Secrets are a KafkaUser's: their keys are user.crt and user.key, or password, and their name is the user's.
  strimzi: false

redis:
  url: ""  # required: redis://HOST:PORT or redis+sentinel://HOST:PORT,HOST:PORT/NAME; rediss for TLS
  username: ""
  passwordSecret: ""  # key: password
  sentinelUsername: ""
  sentinelPasswordSecret: ""  # key: password
  caSecret: ""  # key: ca.crt

# With a location, archivers run, and the schedulers, projectors and API read from there what Kafka no longer holds.
archive:
  location: ""  # s3://BUCKET/PREFIX
  endpoint: ""  # of a store that is not AWS; it needs credentialsSecret
  region: ""
  credentialsSecret: ""  # keys: accessKeyId, secretAccessKey
  caSecret: ""  # key: ca.crt

# Each service also takes:
#   kafka: its own credentialsSecret, username or certificateSecret, so that Kafka's ACLs can tell the services apart
#   extraArgs, extraEnv, podAnnotations, nodeSelector, tolerations, affinity, priorityClassName
# Memory grows with the workloads that are alive, so no limit is set.
scheduler:
  replicas: 2
  resources:
    requests: {cpu: "1", memory: 512Mi}

projector:
  replicas: 2
  resources:
    requests: {cpu: 500m, memory: 512Mi}

archiver:
  replicas: 1
  keySecret: ""  # key: key.pem; the Ed25519 key with which it signs
  credentialsSecret: ""  # in place of the archive's, so that only archivers may write there
  resources:
    requests: {cpu: 250m, memory: 512Mi}

api:
  enabled: true
  replicas: 2
  identitySecret: ""  # required; key: identity.yaml
  oidcCaSecret: ""  # key: ca.crt; the private authority of the OIDC issuer
  tlsSecret: ""  # keys: tls.crt, tls.key; without it, put a proxy that has TLS in front
  service:
    type: ClusterIP
    port: 8470
    annotations: {}
  resources:
    requests: {cpu: 250m, memory: 512Mi}

# Runs this cluster's Jobs. A cluster has one bridge, unless the others are shadows.
bridge:
  enabled: false
  shadow: false  # only record what Kueue does: no policy, and no right to write
  pool: default
  resources:
    requests: {cpu: 500m, memory: 256Mi}

# Kueue's ClusterQueues, LocalQueues, flavors and so on.
kueue:
  resources: false  # the bridge follows them, and deletes from its pool the queues and flavors that the cluster lacks
  definitions: false  # install definitions for them, in a cluster that does not have Kueue's own

# The admission policies, which come with a bridge that is no shadow.
policy:
  # Hold new work and name its user: by a MutatingAdmissionPolicy where the cluster serves that, or else by the webhook.
  mutating: true
  # Who may make work in another user's name, beside Kubernetes' own controllers. They count as controllers too.
  trustedUsers: []  # such as system:serviceaccount:airflow:worker
  # A label selector for the namespaces in which a Job without a queue is refused.
  requireQueueIn: null  # such as {matchLabels: {example.org/batch: "true"}}
  # More API groups whose objects may have a queue label, as they run no pods or pass the label on to them.
  unqueuedGroups: []  # such as tekton.dev

# It runs only where the policies need it.
webhook:
  always: false  # even if the cluster serves MutatingAdmissionPolicy
  replicas: 2
  # Without these the chart makes a certificate for ten years, and keeps it on upgrades.
  tlsSecret: ""  # keys: tls.crt, tls.key; for the name RELEASE-webhook.NAMESPACE.svc
  caBundle: ""  # its authority, as PEM in base64
  annotations: {}  # of the MutatingWebhookConfiguration, such as cert-manager.io/inject-ca-from in place of caBundle
  resources:
    requests: {cpu: 100m, memory: 128Mi}

monitoring:
  podMonitor: false  # these two need the Prometheus Operator
  alerts: false
  dashboard: false  # a ConfigMap for Grafana's sidecar
  labels: {}  # by which your Prometheus selects them

podSecurityContext:
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
