{{- if .Values.keda.enabled }}
{{- $kafka := .Values.settings.kafka }}
{{- $protocol := $kafka.security_protocol | default "PLAINTEXT" }}
{{- $credentials := dict }}
{{- with index .Values.secrets "kafka.password" }}{{ $_ := set $credentials "password" . }}{{ end }}
{{- with index .Values.secrets "kafka.username" }}{{ $_ := set $credentials "username" . }}{{ end }}
{{- with .Values.caCertificates.kafka }}{{ $_ := set $credentials "ca" . }}{{ end }}
{{- if $credentials }}
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  {{- include "saidwhen.metadata" (list . "kafka") | nindent 2 }}
spec:
  secretTargetRef:
    {{- range $parameter, $secret := $credentials }}
    - {{ merge (dict "parameter" $parameter) $secret | toJson }}
    {{- end }}
  {{- if and $kafka.username (not $credentials.username) }}
  env:
    - {parameter: username, name: SAIDWHEN_KAFKA__USERNAME}
  {{- end }}
{{- end }}
{{- range $stage, $own := include "saidwhen.stages" . | fromYaml }}
{{- $most := min $own.maxReplicas $kafka.partitions }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "saidwhen.metadata" (list $ $stage) | nindent 2 }}
spec:
  scaleTargetRef:
    name: {{ include "saidwhen.name" $ }}-{{ $stage }}
  minReplicaCount: {{ min $own.minReplicas $most }}
  maxReplicaCount: {{ $most }}
  pollingInterval: 15
  cooldownPeriod: 600
  advanced:
    horizontalPodAutoscalerConfig:
      # Every change rebalances the group, so take few, large steps.
      behavior:
        scaleUp:
          policies: [{type: Percent, value: 100, periodSeconds: 60}, {type: Pods, value: 8, periodSeconds: 60}]
        scaleDown:
          stabilizationWindowSeconds: 600
          policies: [{type: Percent, value: 25, periodSeconds: 300}]
  triggers:
    {{- $measures := dict (printf "saidwhen_stage_lag{for_stage=%q}" $stage) $own.lagThreshold }}
    {{- with $own.audioThresholdSeconds }}{{ $_ := set $measures "saidwhen_audio_waiting_seconds" . }}{{ end }}
    {{- range $metric, $target := $measures }}
    - type: metrics-api
      metadata:
        url: http://{{ include "saidwhen.name" $ }}-api.{{ $.Release.Namespace }}.svc:9000/metrics
        format: prometheus
        valueLocation: {{ $metric | quote }}
        targetValue: {{ include "saidwhen.value" $target | quote }}
    {{- end }}
    # Kafka's lag also counts what is finished behind one slow job. So it asks for one worker, and never for more.
    {{- range $own.inputs }}
    - type: kafka
      metadata:
        bootstrapServers: {{ $kafka.bootstrap_servers | quote }}
        consumerGroup: {{ $.Values.settings.prefix }}saidwhen-{{ $stage }}
        topic: {{ $.Values.settings.prefix }}{{ . }}
        lagThreshold: "1000000000"
        offsetResetPolicy: earliest
        # One would leave a new group at zero for ever, and the other takes every long job for a stuck one.
        scaleToZeroOnInvalidOffset: "false"
        excludePersistentLag: "false"
        {{- if hasSuffix "SSL" $protocol }}
        tls: enable
        {{- end }}
        {{- if hasPrefix "SASL" $protocol }}
        sasl: {{ index (dict "PLAIN" "plaintext" "SCRAM-SHA-256" "scram_sha256" "SCRAM-SHA-512" "scram_sha512") ($kafka.sasl_mechanism | default "SCRAM-SHA-512") }}
        {{- end }}
      {{- if $credentials }}
      authenticationRef:
        name: {{ include "saidwhen.name" $ }}-kafka
      {{- end }}
    {{- end }}
{{- end }}
{{- end }}
