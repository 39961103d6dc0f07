# Generated from app/topology.py by `make models`.
settings: ["url", "api_key", "data_dir", "cache_dir", "prefix", "log_level", "kafka", "opensearch", "store", "api", "worker", "breaker", "discover", "fetch", "detect_language", "transcribe", "enrich", "index", "alert", "speakers", "screen", "meaning", "operate", "registry"]
inputs:
  discover: ["sources", "sources.pushes"]
  fetch: ["videos.discovered"]
  detect-language: ["videos.fetched"]
  transcribe: ["videos.speech"]
  enrich: ["videos.transcribed", "videos.changes"]
  index: ["videos.discovered", "videos.fetched", "videos.speech", "videos.transcribed", "videos.live", "videos.enriched", "videos.events", "videos.tracks", "videos.changes", "dead-letters.states"]
  alert: ["videos.enriched", "videos.live", "videos.tracks", "alerts.matches"]
  speakers: ["videos.enriched"]
  screen: ["videos.enriched"]
  meaning: ["videos.enriched"]
  operate: ["operations"]
