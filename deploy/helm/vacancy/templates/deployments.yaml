{{- $checker := include "vacancy.checker" . }}
{{- if and (hasPrefix "redis" $checker) (not .Values.secret.keys.redisURL) (not (contains "redis-url" .Values.config)) }}
{{- fail (print "the checker " $checker " needs secret.keys.redisURL") }}
{{- end }}
{{- /* With no filter there is nothing for a worker to do. A filter in Redis is written by the role node. */}}
{{- range $role := ternary (list "api") (list "api" "worker") (eq $checker "postgres") }}
{{- $values := get $.Values $role }}
{{- $api := eq $role "api" }}
{{- $drain := int ($values.drainSeconds | default 0) }}
{{- $labels := merge (include "vacancy.selector" $ | fromYaml) (dict "app.kubernetes.io/component" $role) }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "vacancy.metadata" (dict "root" $ "suffix" (print "-" $role)) | nindent 2 }}
spec:
  {{- if not (and $api $.Values.autoscaling.enabled) }}
  replicas: {{ $values.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{ toJson $labels }}
  template:
    metadata:
      labels: {{ toJson $labels }}
      annotations: {{ toJson (merge (dict "checksum/config" (sha256sum $.Values.config)) $.Values.podAnnotations) }}
    spec:
      {{- include "vacancy.pod" (dict "root" $ "configMap" (include "vacancy.name" $)) | nindent 6 }}
      terminationGracePeriodSeconds: {{ add $drain 30 }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - {topologyKey: {{ . }}, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {{ toJson $labels }}}}
        {{- end }}
      containers:
        - name: vacancy
          {{- include "vacancy.container" (dict "root" $ "databaseKey" $.Values.secret.keys.databaseURL) | nindent 10 }}
          args:
            - serve
            - --roles={{ ternary "api" "worker,node" $api }}
            - --checker={{ $checker }}
            - --wait-for-postgres
            - --admin-listen=:8081
            {{- if $api }}
            - --listen=:8080
            - --drain={{ $drain }}s
            {{- end }}
          ports:
            - {name: admin, containerPort: 8081}
            {{- if $api }}
            - {name: http, containerPort: 8080}
            {{- end }}
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 3
          resources: {{ toJson $values.resources }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "vacancy.metadata" (dict "root" $ "suffix" (print "-" $role)) | nindent 2 }}
spec:
  maxUnavailable: 1
  # While Postgres is down no pod is ready, which must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{ toJson $labels }}
{{- end }}
