{{- define "saidwhen.name" -}}
{{- contains "saidwhen" .Release.Name | ternary .Release.Name (printf "%s-saidwhen" .Release.Name) | trunc 40 | trimSuffix "-" -}}
{{- end }}

{{- define "saidwhen.selector" -}}
app.kubernetes.io/name: saidwhen
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* The name and labels of one resource. Takes the root and a component. */}}
{{- define "saidwhen.metadata" -}}
{{- $root := index . 0 -}}
name: {{ include "saidwhen.name" $root }}-{{ index . 1 }}
labels:
  {{- include "saidwhen.selector" $root | nindent 2 }}
  app.kubernetes.io/component: {{ index . 1 }}
  app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ $root.Release.Service }}
{{- end }}

{{- define "saidwhen.podLabels" -}}
{{ include "saidwhen.selector" (index . 0) }}
app.kubernetes.io/component: {{ index . 1 }}
{{- end }}

{{/* Each stage of the code, as YAML, with its values over those that every stage has. */}}
{{- define "saidwhen.stages" -}}
{{- $inputs := (.Files.Get "files/topology.yaml" | fromYaml).inputs }}
{{- range $stage, $_ := .Values.stages }}
{{- if not (hasKey $inputs $stage) }}{{ fail (printf "There is no stage named %s." $stage) }}{{ end }}
{{- end }}
{{- range $stage, $topics := $inputs }}
{{- $own := deepCopy $.Values.stageDefaults }}
{{- range $key, $value := index $.Values.stages $stage }}{{ $_ := set $own $key $value }}{{ end }}
{{- if dig $stage "enabled" true $.Values.settings }}
{{ $stage }}: {{ set $own "inputs" $topics | toJson }}
{{- end }}
{{- end }}
{{- end }}

{{/* YAML reads every number as a float, which would otherwise print a million as 1e+06. */}}
{{- define "saidwhen.value" -}}
{{- if kindIs "slice" . }}{{ join "," . }}{{ else if kindIs "string" . }}{{ . }}{{ else }}{{ toJson . }}{{ end -}}
{{- end }}

{{/* Takes the root and a component's own settings. */}}
{{- define "saidwhen.env" -}}
{{- $values := (index . 0).Values -}}
{{- $known := ((index . 0).Files.Get "files/topology.yaml" | fromYaml).settings -}}
{{- $settings := dict "data_dir" "/scratch" "worker" (dict "host" "0.0.0.0" "port" 9000) "api" (dict "host" "0.0.0.0" "port" 8000) -}}
{{- if $values.ingress.enabled }}
{{- /* An ALB holds its own certificate, and is told of it by an annotation. */}}
{{- $listens := index $values.ingress.annotations "alb.ingress.kubernetes.io/listen-ports" | default "" }}
{{- $isSecure := or $values.ingress.https $values.ingress.tlsSecretName (contains "HTTPS" $listens) }}
{{- $_ := set $settings.api "public_url" (printf "%s://%s" (empty $isSecure | ternary "http" "https") $values.ingress.host) }}
{{- end }}
{{- range $server, $_ := $values.caCertificates }}
{{- $_ := set $settings $server (dict "ca_file" (printf "/certificates/%s/ca.crt" $server)) }}
{{- end }}
{{- range $section, $keys := mergeOverwrite $settings (deepCopy $values.settings) (index . 1 | default dict | deepCopy) }}
{{- if not (has $section $known) }}{{ fail (printf "There is no setting or section named %s." $section) }}{{ end }}
{{- range $key, $value := kindIs "map" $keys | ternary $keys (dict "" $keys) }}
- name: SAIDWHEN_{{ list $section $key | compact | join "__" | upper }}
  value: {{ include "saidwhen.value" $value | replace "$" "$$" | quote }}
{{- end }}
{{- end }}
{{- range $setting, $secret := $values.secrets }}
{{- /* Only the API needs its keys. The workers open untrusted media. */}}
{{- if or (index $ 2) (not (hasPrefix "api." $setting)) }}
- name: SAIDWHEN_{{ $setting | replace "." "__" | upper }}
  valueFrom:
    secretKeyRef: {{ toJson $secret }}
{{- end }}
{{- end }}
{{- end }}

{{/* A pod's spec. Takes the root, a component, its values and its arguments. */}}
{{- define "saidwhen.pod" -}}
{{- $root := index . 0 }}{{ $component := index . 1 }}{{ $own := index . 2 }}{{ $values := $root.Values -}}
{{- $image := $own.gpu | default false | ternary $values.gpuImage $values.image -}}
{{- $port := eq $component "api" | ternary "http" "metrics" -}}
automountServiceAccountToken: false
# Kubernetes would add SAIDWHEN_API_PORT and the like, which look like settings.
enableServiceLinks: false
terminationGracePeriodSeconds: {{ add (int $values.settings.worker.drain_s) 30 }}
{{- with $values.serviceAccount.name }}
serviceAccountName: {{ . }}
{{- end }}
{{- range $field, $value := dict "imagePullSecrets" $values.imagePullSecrets "nodeSelector" $own.nodeSelector "tolerations" $own.tolerations "affinity" $own.affinity "runtimeClassName" $own.runtimeClassName }}
{{- if $value }}
{{ $field }}: {{ toJson $value }}
{{- end }}
{{- end }}
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile: {type: RuntimeDefault}
containers:
  - name: {{ $component }}
    image: "{{ required "Set image.repository and gpuImage.repository to where you pushed the images." $image.repository }}:{{ $image.tag | default $root.Chart.AppVersion }}"
    command: [saidwhen]
    args: {{ index . 3 | toJson }}
    env:
      {{- include "saidwhen.env" (list $root $own.settings (eq $component "api")) | trim | nindent 6 }}
      - {name: SAIDWHEN_STORE__SCRATCH_LIMIT, value: {{ $own.scratchSize | default "10Gi" }}B}
      {{- range $values.extraEnv }}
      - {{ toJson . }}
      {{- end }}
    {{- if eq $component "api" }}
    # A load balancer goes on sending to a pod for a few seconds after it is told to stop.
    lifecycle: {preStop: {exec: {command: [sleep, "15"]}}}
    {{- end }}
    resources: {{ toJson $own.resources }}
    securityContext:
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL]}
    {{- if ne $component "setup" }}
    ports:
      - {name: metrics, containerPort: 9000}
      {{- if eq $component "api" }}
      - {name: http, containerPort: 8000}
      {{- end }}
    startupProbe:
      httpGet: {path: /healthz, port: {{ $port }}}
      periodSeconds: 2
      failureThreshold: 300
    livenessProbe:
      httpGet: {path: /healthz, port: {{ $port }}}
      timeoutSeconds: 5
      failureThreshold: 6
    readinessProbe:
      httpGet: {path: /readyz, port: {{ $port }}}
      timeoutSeconds: 5
    {{- end }}
    volumeMounts:
      - {name: scratch, mountPath: /scratch}
      - {name: tmp, mountPath: /tmp}
      {{- range $server, $_ := $values.caCertificates }}
      - {name: {{ $server }}-ca, mountPath: /certificates/{{ $server }}, readOnly: true}
      {{- end }}
volumes:
  - {name: scratch, emptyDir: {sizeLimit: {{ $own.scratchSize | default "10Gi" }}}}
  - {name: tmp, emptyDir: {sizeLimit: 1Gi}}
  {{- range $server, $secret := $values.caCertificates }}
  - name: {{ $server }}-ca
    secret:
      secretName: {{ $secret.name }}
      items: [{key: {{ $secret.key }}, path: ca.crt}]
  {{- end }}
{{- end }}
