apiVersion: v1
kind: Service
metadata:
  {{- include "saidwhen.metadata" (list . "api") | nindent 2 }}
spec:
  selector:
    {{- include "saidwhen.podLabels" (list . "api") | nindent 4 }}
  ports:
    - {name: http, port: 80, targetPort: http}
    - {name: metrics, port: 9000, targetPort: metrics}
