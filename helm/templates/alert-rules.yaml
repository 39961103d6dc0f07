{{- if .Values.monitoring.enabled }}
{{- $here := printf "namespace=%q" .Release.Namespace }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "saidwhen.metadata" (list . "alerts") | nindent 2 }}
    {{- range $name, $value := .Values.monitoring.labels }}
    {{ $name }}: {{ $value | quote }}
    {{- end }}
spec:
  groups:
    - name: saidwhen
      rules:
        - alert: SaidwhenDeadLetters
          # Some videos on the open web always fail, so it is their share that matters.
          expr: |
            sum by (stage) (rate(saidwhen_jobs_total{ {{- $here }}, outcome="dead_letter"}[15m]))
              / sum by (stage) (rate(saidwhen_jobs_total{ {{- $here }}}[15m])) > 0.05
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: Over 5% of jobs at {{ "{{ $labels.stage }}" }} are being dead-lettered. Run `saidwhen dlq list`.
        - alert: SaidwhenNotFresh
          expr: |
            histogram_quantile(0.95, sum by (le) (
              rate(saidwhen_searchable_seconds_bucket{ {{- $here }}, since="accepted", length="under_1m"}[15m])
            )) > {{ .Values.monitoring.freshnessSeconds }}
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Short videos are slow to become searchable. Run `saidwhen status`.
        - alert: SaidwhenStageStuck
          # From the API, so that it fires when a stage has no worker at all.
          expr: max by (for_stage) (saidwhen_stage_oldest_seconds{ {{- $here }}}) > {{ .Values.monitoring.stuckSeconds }}
          for: 10m
          labels: {severity: critical}
          annotations:
            summary: The oldest job at {{ "{{ $labels.for_stage }}" }} is not finishing. Run `saidwhen doctor`.
        - alert: SaidwhenLessConfident
          expr: |
            sum(rate(saidwhen_word_confidence_total{ {{- $here }}}[30m]))
              / sum(rate(saidwhen_words_total{ {{- $here }}}[30m]))
            - sum(rate(saidwhen_word_confidence_total{ {{- $here }}}[1d] offset 1h))
              / sum(rate(saidwhen_words_total{ {{- $here }}}[1d] offset 1h)) < -0.05
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Confidence in words has dropped, against the day before. Run `saidwhen quality`.
        - alert: SaidwhenFewerWords
          expr: |
            sum(rate(saidwhen_words_total{ {{- $here }}}[30m]))
              / sum(rate(saidwhen_speech_seconds_total{ {{- $here }}}[30m]))
            - sum(rate(saidwhen_words_total{ {{- $here }}}[1d] offset 1h))
              / sum(rate(saidwhen_speech_seconds_total{ {{- $here }}}[1d] offset 1h)) < -0.5
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: There are 30 fewer words a minute of speech, against the day before. Run `saidwhen quality`.
        - alert: SaidwhenMoreUntranscribed
          expr: |
            sum(rate(saidwhen_untranscribed_seconds_total{ {{- $here }}}[30m]))
              / sum(rate(saidwhen_speech_seconds_total{ {{- $here }}}[30m]))
            - sum(rate(saidwhen_untranscribed_seconds_total{ {{- $here }}}[1d] offset 1h))
              / sum(rate(saidwhen_speech_seconds_total{ {{- $here }}}[1d] offset 1h)) > 0.1
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: More speech is being left without words, against the day before. Run `saidwhen quality`.
        - alert: SaidwhenMoreWithoutWords
          expr: |
            sum(rate(saidwhen_transcripts_total{ {{- $here }}, outcome="no_words"}[30m]))
              / sum(rate(saidwhen_transcripts_total{ {{- $here }}}[30m]))
            - sum(rate(saidwhen_transcripts_total{ {{- $here }}, outcome="no_words"}[1d] offset 1h))
              / sum(rate(saidwhen_transcripts_total{ {{- $here }}}[1d] offset 1h)) > 0.1
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: More videos are getting no words, against the day before. Run `saidwhen quality`.
        - alert: SaidwhenSourceSilent
          expr: max(saidwhen_silent_sources{ {{- $here }}}) > 0
          for: 1h
          labels: {severity: warning}
          annotations:
            summary: A watched source has stopped answering. Run `saidwhen sources list`.
        - alert: SaidwhenNotReporting
          expr: absent(saidwhen_stage_lag{ {{- $here }}})
          for: 10m
          labels: {severity: critical}
          annotations:
            summary: No API process is reporting, so the other alerts cannot fire.
{{- end }}
