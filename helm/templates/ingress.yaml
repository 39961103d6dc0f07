{{- if .Values.ingress.enabled }}
{{- $host := required "Set ingress.host." .Values.ingress.host }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "saidwhen.metadata" (list . "api") | nindent 2 }}
  {{- /* ingress-nginx allows 1 MB and 60 s by default. The API has its own limits, and other controllers ignore these. */}}
  {{- $nginx := "nginx.ingress.kubernetes.io/proxy-" }}
  {{- $usual := dict (print $nginx "body-size") "0" (print $nginx "request-buffering") "off" (print $nginx "read-timeout") "1800" }}
  annotations: {{ mergeOverwrite $usual .Values.ingress.annotations | toJson }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ . }}
  {{- end }}
  {{- with .Values.ingress.tlsSecretName }}
  tls:
    - {hosts: [{{ $host | quote }}], secretName: {{ . }}}
  {{- end }}
  rules:
    - host: {{ $host | quote }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ include "saidwhen.name" . }}-api, port: {name: http}}
{{- end }}
