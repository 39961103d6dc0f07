# Kafka from Strimzi (a cluster named `main`, with a TLS listener and a SCRAM user named `saidwhen`), and OpenSearch
# and an S3 server in the same namespace.
image: {repository: registry.example/saidwhen}
gpuImage: {repository: registry.example/saidwhen-cuda}

settings:
  kafka:
    # In full, because KEDA connects from its own namespace.
    bootstrap_servers: main-kafka-bootstrap.saidwhen.svc:9093
    security_protocol: SASL_SSL
    sasl_mechanism: SCRAM-SHA-512
    username: saidwhen
  opensearch: {url: "https://opensearch:9200", username: saidwhen}
  store: {url: "s3://saidwhen", endpoint: "http://objects:8333", region: us-east-1}

secrets:
  api.admin_keys: {name: saidwhen-api, key: admin-keys}
  kafka.password: {name: saidwhen, key: password}
  opensearch.password: {name: saidwhen-opensearch, key: password}
  store.access_key_id: {name: saidwhen-store, key: access-key-id}
  store.secret_access_key: {name: saidwhen-store, key: secret-access-key}

caCertificates:
  kafka: {name: main-cluster-ca-cert, key: ca.crt}
  opensearch: {name: opensearch-ca, key: ca.crt}

networkPolicy:
  servers:
    - to: [{podSelector: {}}]
      ports: [{port: 9093}, {port: 9200}, {port: 8333}]
