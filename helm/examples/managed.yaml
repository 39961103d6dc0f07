# Amazon MSK with SCRAM, Amazon OpenSearch Service with SigV4, and S3, through a service account bound to an IAM role.
image: {repository: registry.example/saidwhen}
gpuImage: {repository: registry.example/saidwhen-cuda}

serviceAccount: {name: saidwhen}

settings:
  kafka:
    bootstrap_servers: b-1.kafka.example:9096,b-2.kafka.example:9096
    security_protocol: SASL_SSL
    sasl_mechanism: SCRAM-SHA-512
  opensearch: {url: "https://search.example", aws_region: eu-west-1}
  store: {url: "s3://saidwhen-media", region: eu-west-1, media_retention_days: 0}
  api: {max_backlog: 1000000}

secrets:
  api.admin_keys: {name: saidwhen-api, key: admin-keys}
  api.read_keys: {name: saidwhen-api, key: read-keys}
  kafka.username: {name: saidwhen-kafka, key: username}
  kafka.password: {name: saidwhen-kafka, key: password}

# An ALB reads no TLS Secret. It takes the certificate in ACM that matches the host.
ingress:
  enabled: true
  className: alb
  host: saidwhen.example
  annotations:
    alb.ingress.kubernetes.io/scheme: internal  # Or internet-facing, which WebSub hubs need in order to push.
    alb.ingress.kubernetes.io/target-type: ip  # The Service has no node port.
    alb.ingress.kubernetes.io/listen-ports: '[{"HTTPS": 443}]'
    alb.ingress.kubernetes.io/healthcheck-path: /readyz

networkPolicy:
  servers:
    - to: [{ipBlock: {cidr: 10.0.0.0/16}}]
      ports: [{port: 9096}, {port: 443}]

monitoring: {enabled: true, labels: {release: prometheus}}
