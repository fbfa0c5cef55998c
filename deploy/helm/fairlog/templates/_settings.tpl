{{/* Both take `kafka`, `archive` and `redis`: the values as one service sees them. */}}
{{- define "fairlog.env" -}}
{{- with .kafka -}}
- {name: FAIRLOG_KAFKA, value: {{ required "set kafka.bootstrapServers to Kafka's HOST:PORT" .bootstrapServers | quote }}}
- {name: FAIRLOG_TOPIC_PREFIX, value: {{ quote .topicPrefix }}}
- {name: FAIRLOG_PARTITIONS, value: "{{ int .partitions }}"}
- {name: FAIRLOG_REPLICATION, value: "{{ int .replication }}"}
{{- if gt (int .minIsr) (int .replication) }}
{{- fail "kafka.minIsr is above kafka.replication, so no write could succeed; lower it" }}
{{- end }}
- {name: FAIRLOG_MIN_ISR, value: "{{ int .minIsr }}"}
- {name: FAIRLOG_SESSION_TIMEOUT_MS, value: "{{ int .sessionTimeoutMs }}"}
- {name: FAIRLOG_KAFKA_TLS, value: {{ quote .tls }}}
{{- with .compression }}
- {name: FAIRLOG_KAFKA_COMPRESSION, value: {{ . }}}
{{- end }}
{{- if ne (eq .saslMechanism "OAUTHBEARER") (not (empty (and .tokenUrl .credentialsSecret))) }}
{{- fail "kafka.saslMechanism OAUTHBEARER goes with kafka.tokenUrl and kafka.credentialsSecret; set all three" }}
{{- end }}
{{- with .tokenUrl }}
- {name: FAIRLOG_KAFKA_TOKEN_URL, value: {{ quote . }}}
{{- end }}
{{- with .tokenScope }}
- {name: FAIRLOG_KAFKA_TOKEN_SCOPE, value: {{ quote . }}}
{{- end }}
{{- if .caSecret }}
- {name: FAIRLOG_KAFKA_CA_FILE, value: /etc/fairlog/kafka-ca/ca.crt}
{{- end }}
{{- if .certificateSecret }}
- {name: FAIRLOG_KAFKA_CERT_FILE, value: /etc/fairlog/kafka-certificate/{{ include "fairlog.certificateStem" . }}.crt}
- {name: FAIRLOG_KAFKA_KEY_FILE, value: /etc/fairlog/kafka-certificate/{{ include "fairlog.certificateStem" . }}.key}
{{- end }}
{{- if .credentialsSecret }}
- {name: FAIRLOG_KAFKA_SASL_MECHANISM, value: {{ .saslMechanism }}}
- name: FAIRLOG_KAFKA_USERNAME
{{- if or .username .strimzi }}
  value: {{ .username | default .credentialsSecret | quote }}
{{- else }}
  valueFrom:
    secretKeyRef: {name: {{ quote .credentialsSecret }}, key: username}
{{- end }}
- name: FAIRLOG_KAFKA_PASSWORD
  valueFrom:
    secretKeyRef: {name: {{ quote .credentialsSecret }}, key: password}
{{- end }}
{{- end }}
{{- with .archive }}
- {name: FAIRLOG_ARCHIVE, value: {{ quote .location }}}
{{- if and .endpoint (not .credentialsSecret) }}
{{- fail "archive.endpoint needs a login; set archive.credentialsSecret" }}
{{- end }}
{{- with .endpoint }}
- {name: FAIRLOG_ARCHIVE_ENDPOINT, value: {{ quote . }}}
{{- end }}
{{- with .region }}
- {name: FAIRLOG_ARCHIVE_REGION, value: {{ quote . }}}
{{- end }}
{{- if .caSecret }}
- {name: FAIRLOG_ARCHIVE_CA_FILE, value: /etc/fairlog/archive-ca/ca.crt}
{{- end }}
{{- with .credentialsSecret }}
- name: FAIRLOG_ARCHIVE_ACCESS_KEY_ID
  valueFrom:
    secretKeyRef: {name: {{ quote . }}, key: accessKeyId}
- name: FAIRLOG_ARCHIVE_SECRET_ACCESS_KEY
  valueFrom:
    secretKeyRef: {name: {{ quote . }}, key: secretAccessKey}
{{- end }}
{{- end }}
{{- with .redis }}
{{- if contains "@" .url }}
{{- fail "redis.url holds credentials, which anyone who reads a pod would see; use redis.passwordSecret" }}
{{- end }}
- {name: FAIRLOG_REDIS, value: {{ required "set redis.url to redis://HOST:PORT" .url | quote }}}
{{- if .caSecret }}
{{- if not (hasPrefix "rediss" .url) }}
{{- fail "redis.caSecret is set, but redis.url does not use TLS; write rediss://" }}
{{- end }}
- {name: FAIRLOG_REDIS_CA_FILE, value: /etc/fairlog/redis-ca/ca.crt}
{{- end }}
{{- with .username }}
- {name: FAIRLOG_REDIS_USERNAME, value: {{ quote . }}}
{{- end }}
{{- with .sentinelUsername }}
- {name: FAIRLOG_REDIS_SENTINEL_USERNAME, value: {{ quote . }}}
{{- end }}
{{- with .sentinelPasswordSecret }}
- name: FAIRLOG_REDIS_SENTINEL_PASSWORD
  valueFrom:
    secretKeyRef: {name: {{ quote . }}, key: password}
{{- end }}
{{- if .passwordSecret }}
- name: FAIRLOG_REDIS_PASSWORD
  valueFrom:
    secretKeyRef: {name: {{ quote .passwordSecret }}, key: password}
{{- end }}
{{- end }}
{{- end }}

{{/* Takes `kafka`. How the two keys of its certificateSecret begin. */}}
{{- define "fairlog.certificateStem" -}}
{{- if .strimzi }}user{{ else }}tls{{ end }}
{{- end }}

{{/* By folder below /etc/fairlog. Only these keys are mounted, as an authority's secret may hold its private key. */}}
{{- define "fairlog.secretFiles" -}}
{{- with .kafka.caSecret }}
kafka-ca: {name: {{ quote . }}, keys: [ca.crt]}
{{- end }}
{{- with .kafka.certificateSecret }}
{{- $stem := include "fairlog.certificateStem" $.kafka }}
kafka-certificate: {name: {{ quote . }}, keys: [{{ $stem }}.crt, {{ $stem }}.key]}
{{- end }}
{{- with .archive.caSecret }}
archive-ca: {name: {{ quote . }}, keys: [ca.crt]}
{{- end }}
{{- with .redis.caSecret }}
redis-ca: {name: {{ quote . }}, keys: [ca.crt]}
{{- end }}
{{- end }}
