{{/* Short enough to take a suffix, and still be a label's value. */}}
{{- define "vacancy.name" -}}
{{ ternary .Release.Name (print .Release.Name "-vacancy") (contains "vacancy" .Release.Name) | trunc 40 | trimSuffix "-" }}
{{- end }}

{{- define "vacancy.selector" -}}
app.kubernetes.io/name: vacancy
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes the root, a suffix for the name and, optionally, more labels. */}}
{{- define "vacancy.metadata" -}}
name: {{ include "vacancy.name" .root }}{{ .suffix }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- include "vacancy.selector" .root | nindent 2 }}
  app.kubernetes.io/managed-by: {{ .root.Release.Service }}
  {{- with .labels }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end }}

{{- define "vacancy.files" -}}
{{ toYaml (merge (dict "vacancy.toml" .Values.config) .Values.files) }}
{{- end }}

{{/* The checker that the values choose or, failing that, the file. */}}
{{- define "vacancy.checker" -}}
{{- $line := regexFind `(?m)^\s*["']?checker["']?\s*=\s*["']\w+` .Values.config -}}
{{ .Values.checker | default (regexFind `\w+$` $line) | default "memory" }}
{{- end }}
