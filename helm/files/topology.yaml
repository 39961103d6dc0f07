# Generated from app/topology.py by `make models`.
settings: ["url", "api_key", "data_dir", "cache_dir", "prefix", "log_level", "kafka", "opensearch", "store", "api", "worker", "breaker", "discover", "fetch", "detect_language", "transcribe", "enrich", "index", "alert", "speakers", "screen", "meaning", "operate", "registry"]
inputs:
  discover: ["sources", "sources.pushes"]
  fetch: ["videos.discovered"]
  detect-language: ["videos.fetched", "live.audio"]
  transcribe: ["videos.speech", "live.speech"]
  enrich: ["videos.transcribed", "videos.changes"]
  index: ["videos.discovered", "videos.fetched", "videos.speech", "videos.transcribed", "live.audio", "live.words", "videos.events", "videos.enriched", "videos.changes", "dead-letters.states"]
  alert: ["videos.enriched", "live.words", "videos.changes", "alerts.matches"]
  speakers: ["videos.enriched"]
  screen: ["videos.enriched"]
  meaning: ["videos.enriched"]
  operate: ["operations"]
