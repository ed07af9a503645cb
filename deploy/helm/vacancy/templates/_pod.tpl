{{/* What every pod has. Takes the root, and the ConfigMap's name. */}}
{{- define "vacancy.pod" -}}
{{- $v := .root.Values -}}
automountServiceAccountToken: false
# A Service named vacancy would set VACANCY_* variables of its own.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
{{- with $v.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
nodeSelector: {{ toJson $v.nodeSelector }}
tolerations: {{ toJson $v.tolerations }}
volumes:
  - name: config
    configMap: {name: {{ .configMap }}}
  - name: secret
    secret:
      secretName: {{ quote $v.secret.name }}
      defaultMode: 0440
      items:
        {{- range $file, $key := pick $v.secret.keys "adminToken" "apiToken" "trustedToken" "natsCreds" }}
        {{- if $key }}
        - {key: {{ quote $key }}, path: {{ $file }}}
        {{- end }}
        {{- end }}
  {{- with $v.extraVolumes }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end }}

{{/* What every container has. Takes the root, and the Secret's key for --database-url. */}}
{{- define "vacancy.container" -}}
{{- $v := .root.Values -}}
{{- $keys := $v.secret.keys -}}
image: "{{ required "set image.repository" $v.image.repository }}:{{ required "set image.tag" $v.image.tag }}"
imagePullPolicy: {{ $v.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
# With no subPath, so that changes arrive.
volumeMounts:
  - {name: config, mountPath: /etc/vacancy/config, readOnly: true}
  - {name: secret, mountPath: /etc/vacancy/secret, readOnly: true}
  {{- with $v.extraVolumeMounts }}{{ toYaml . | nindent 2 }}{{ end }}
env:
  - {name: VACANCY_CONFIG, value: /etc/vacancy/config/vacancy.toml}
  - name: VACANCY_ID
    valueFrom: {fieldRef: {fieldPath: metadata.name}}
  {{- if not $keys.natsURL }}
  - {name: VACANCY_NATS_URL, value: {{ required "set nats.url, or secret.keys.natsURL" $v.nats.url | quote }}}
  {{- end }}
  {{- range $flag, $key := dict "DATABASE_URL" .databaseKey "LOOKUP_URL" $keys.lookupURL "REDIS_URL" $keys.redisURL "NATS_URL" $keys.natsURL "NATS_TOKEN" $keys.natsToken "NATS_PASSWORD" $keys.natsPassword }}
  {{- if $key }}
  - name: VACANCY_{{ $flag }}
    valueFrom: {secretKeyRef: {name: {{ quote $v.secret.name }}, key: {{ quote $key }}}}
  {{- end }}
  {{- end }}
  {{- range $flag, $file := dict "ADMIN_TOKEN_FILE" "adminToken" "API_TOKEN_FILE" "apiToken" "TRUSTED_TOKEN_FILE" "trustedToken" "NATS_CREDS" "natsCreds" }}
  {{- if get $keys $file }}
  - {name: VACANCY_{{ $flag }}, value: /etc/vacancy/secret/{{ $file }}}
  {{- end }}
  {{- end }}
  {{- with $v.extraEnv }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end }}
