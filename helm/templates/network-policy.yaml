{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "saidwhen.metadata" (list . "network") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "saidwhen.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: 8000}]
    - ports: [{port: 9000}]
      from: [{namespaceSelector: {}}]
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    # A second line behind the private-address guard.
    - to:
        - ipBlock: {cidr: 0.0.0.0/0, except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]}
        - ipBlock: {cidr: "2000::/3"}
    {{- $store := .Values.settings.store }}
    {{- if or (and (hasPrefix "s3://" $store.url) (not $store.endpoint)) .Values.settings.opensearch.aws_region }}
    # EKS Pod Identity's agent. The node's own metadata stays shut.
    - to: [{ipBlock: {cidr: 169.254.170.23/32}}, {ipBlock: {cidr: "fd00:ec2::23/128"}}]
      ports: [{port: 80}]
    {{- end }}
    {{- if hasPrefix "gs://" $store.url }}
    # GKE Workload Identity's server, without Dataplane V2 and with it.
    - to: [{ipBlock: {cidr: 169.254.169.252/32}}]
      ports: [{port: 987}, {port: 988}]
    - to: [{ipBlock: {cidr: 169.254.169.254/32}}]
      ports: [{port: 80}, {port: 8080}]
    {{- end }}
    {{- range .Values.networkPolicy.servers }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
