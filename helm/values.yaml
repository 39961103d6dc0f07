# Build both images from gpu-images/ and push them to a registry of your own.
image:
  repository: ""
  tag: ""  # Default: the chart's appVersion.
gpuImage:
  repository: ""
  tag: ""
imagePullSecrets: []

# Any setting in config/defaults.toml, by section and key. Passwords and keys go in `secrets`.
settings:
  prefix: ""
  kafka:
    bootstrap_servers: ""
    partitions: 48
    replication: 3
    session_timeout_s: 30
  opensearch:
    url: ""
    period_days: 7
    shards: 12
    replicas: 1
    refresh_interval_ms: 1000
  store:
    url: ""
    # A sweep lists every stored file. At scale, set this to 0 and give the bucket a lifecycle rule for media/.
    media_retention_days: 7
    media_budget_gb: 0
    keep_sound: true  # Up to 200 kB a minute of every video, for good.
  worker:
    drain_s: 90

# Settings whose values are in Secrets of yours, as section.key: {name, key}. The API will not start without keys.
secrets: {}
#  api.admin_keys: {name: saidwhen, key: admin-keys}
#  kafka.password: {name: saidwhen, key: kafka-password}

# Certificates of private authorities, as kafka or opensearch: {name, key} of a Secret.
caCertificates: {}

# For every pod. On AKS, as an example: AZURE_STORAGE_ACCOUNT_NAME, and azure.workload.identity/use: "true".
extraEnv: []
podLabels: {}

serviceAccount:
  # An account of yours that is bound to a cloud role, for the bucket and SigV4. Default: the namespace's.
  name: ""

# KEDA adds a worker for each lagThreshold unfinished records. maxReplicas is also capped at the partitions.
stageDefaults:
  minReplicas: 1
  maxReplicas: 12
  lagThreshold: 1000
  resources: {requests: {cpu: 500m, memory: 256Mi}, limits: {memory: 1Gi}}

stages:
  discover:
    minReplicas: 1  # It polls whether or not its topic has lag, so scale it by raising this.
    maxReplicas: 4
    lagThreshold: 500
    resources: {requests: {cpu: 500m, memory: 512Mi}, limits: {memory: 1536Mi}}
  fetch:
    minReplicas: 1
    maxReplicas: 48
    lagThreshold: 64
    scratchSize: 100Gi
    resources: {requests: {cpu: "2", memory: 1Gi}, limits: {memory: 4Gi}}
  detect-language:
    minReplicas: 1
    maxReplicas: 48
    lagThreshold: 100
    resources: {requests: {cpu: "1", memory: 768Mi}, limits: {memory: 2Gi}}
  transcribe:
    gpu: true
    minReplicas: 0
    maxReplicas: 48
    lagThreshold: 1000
    audioThresholdSeconds: 30000  # A worker for so much sound, which is two minutes' work for an H100.
    runtimeClassName: ""  # nvidia, where that is not the nodes' default.
    settings:
      transcribe: {device: cuda, model: large-v3-turbo, concurrency: 128}
    resources: {requests: {cpu: "4", memory: 8Gi}, limits: {memory: 16Gi, nvidia.com/gpu: 1}}
    nodeSelector: {}
    tolerations:
      - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
  index:
    minReplicas: 1
    maxReplicas: 8
    lagThreshold: 5000
    resources: {requests: {cpu: "1", memory: 512Mi}, limits: {memory: 1536Mi}}
  alert:
    resources: {requests: {cpu: 250m, memory: 256Mi}, limits: {memory: 1Gi}}
  # The annotators. To turn one off, set settings.<name>.enabled to false.
  speakers:
    minReplicas: 0
    maxReplicas: 48
    resources: {requests: {cpu: "1", memory: 512Mi}, limits: {memory: 2Gi}}
  screen:
    minReplicas: 0
    maxReplicas: 48
    scratchSize: 20Gi
    resources: {requests: {cpu: "1", memory: 768Mi}, limits: {memory: 3Gi}}
  entities:
    minReplicas: 0
    maxReplicas: 48
    resources: {requests: {cpu: "1", memory: 768Mi}, limits: {memory: 2Gi}}
  meaning:
    minReplicas: 0
    maxReplicas: 48
    resources: {requests: {cpu: "1", memory: 1Gi}, limits: {memory: 2Gi}}
  operate:
    maxReplicas: 1  # Its topic has one partition. It also does the housekeeping, so it never scales to zero.
    resources: {requests: {cpu: 500m, memory: 512Mi}, limits: {memory: 2Gi}}

api:
  replicas: 2
  scratchSize: 20Gi
  resources: {requests: {cpu: 500m, memory: 1280Mi}, limits: {memory: 3Gi}}

keda:
  enabled: true  # Without it, each stage runs minReplicas workers, and at least one.

ingress:
  enabled: false
  className: ""
  host: ""
  tlsSecretName: ""
  https: false  # Set it if TLS ends further out, so that links use https.
  annotations: {}

networkPolicy:
  enabled: true
  # Egress rules that reach your Kafka, OpenSearch, object store, registry and proxy, if they have private addresses.
  # Public addresses and DNS are open already, and so is the identity server of the cloud that holds your bucket.
  servers: []

monitoring:
  enabled: false  # Needs the Prometheus Operator's resource types.
  labels: {}
  freshnessSeconds: 300
  stuckSeconds: 1800
