# docs/operations.md goes from an existing table to a release.

image:
  repository: "" # required: push the image that `make dist` makes, or build deploy/Dockerfile
  tag: "" # required
  pullPolicy: IfNotPresent
  pullSecrets: [] # names

# The text of vacancy.toml: --set-file config=vacancy.toml. A change restarts the pods.
# It goes into a ConfigMap, so keep secrets out of it.
config: ""
# Files beside it, by name, such as reserved lists. A change is read with no restart.
files: {}

# memory, redis, redisbloom or postgres. The default is that of the file, or else memory.
# With postgres, no worker runs.
checker: ""

nats:
  url: "" # required, unless secret.keys.natsURL is set. With no credentials in it

# A Secret that you make. Each entry names one of its keys; an empty one is not used.
secret:
  name: vacancy
  keys:
    # These are read when a pod starts.
    databaseURL: database-url
    lookupURL: ""
    natsURL: ""
    natsToken: ""
    natsPassword: ""
    redisURL: ""
    ownerURL: "" # the table's owner, for the detach hook alone
    # These are mounted as files. Tokens go one to a line, and rotate with no restart.
    adminToken: admin-token
    apiToken: ""
    trustedToken: ""
    natsCreds: ""

api:
  replicas: 2
  # How long a pod serves after it is told to stop. Your balancer must notice within it.
  drainSeconds: 10
  # docs/operations.md, under Sizing, gives the memory for a table.
  resources:
    requests: {cpu: 100m, memory: 512Mi}
    limits: {memory: 512Mi}

# One worker holds the slot, and the others stand by.
worker:
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 512Mi}
    limits: {memory: 512Mi}

service:
  type: ClusterIP
  port: 80
  annotations: {}

# For every pod. Volumes serve such things as certificates.
podAnnotations: {}
nodeSelector: {}
tolerations: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

# Makes `helm uninstall` remove the slot, the publication and the stream.
# Without it the publication stays, as does a permanent slot.
detach:
  enabled: false

autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 10
  cpuPercent: 70

networkPolicy:
  enabled: false
  # Who may reach each port, as a NetworkPolicy's peers. The default is this namespace.
  apiFrom: [{podSelector: {}}]
  adminFrom: [{podSelector: {}}] # add Prometheus
  # If there are any rules, they must allow DNS, Postgres and NATS.
  egress: []

# These two need the Prometheus operator.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 15s
  # A key of the Secret that holds exactly one admin token. The default is
  # secret.keys.adminToken, which stops working while it holds two.
  tokenKey: ""
# The rules watch every Vacancy that one Prometheus scrapes, so enable them once.
prometheusRule:
  enabled: false
  labels: {}

# A ConfigMap for Grafana's sidecar.
grafanaDashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}
