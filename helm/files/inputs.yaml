# The topics that each stage reads. A test holds this to app/topology.py.
discover: [sources, sources.pushes]
fetch: [videos.discovered]
detect-language: [videos.fetched]
transcribe: [videos.speech]
enrich: [videos.transcribed]
index: [videos.discovered, videos.fetched, videos.speech, videos.transcribed, videos.enriched, videos.events, videos.removed]
alert: [videos.enriched, alerts.matches]
