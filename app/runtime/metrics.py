"""Every metric. docs/reference/metrics.md says how to read them."""

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

disable_created_metrics()

_SECONDS = (0.01, 0.05, 0.25, 1, 2, 5, 15, 30, 60, 120, 300, 900, 3600, 14400, 86400)

JOBS = Counter("saidwhen_jobs_total", "Records finished, by outcome.", ["stage", "outcome"])
WAITING = Histogram(
    "saidwhen_waiting_seconds", "From a record's writing to its first attempt.", ["stage"], buckets=_SECONDS
)
WORKING = Histogram("saidwhen_working_seconds", "The length of each attempt.", ["stage"], buckets=_SECONDS)
RETRIES = Counter("saidwhen_retries_total", "Attempts that failed and will be repeated.", ["stage", "cause"])
WASTED = Counter("saidwhen_retry_work_seconds_total", "Time in attempts that failed.", ["stage"])
COMPUTE = Counter("saidwhen_compute_seconds_total", "Time in decoders and models, failed attempts included.", ["stage"])
DEPENDENCY_WAITS = Counter(
    "saidwhen_dependency_waits_total", "Waits for something that is down.", ["stage", "dependency"]
)
BREAKER_OPEN = Gauge("saidwhen_breaker_open", "1 while only probes are let through.", ["stage"])
UNFINISHED = Gauge("saidwhen_unfinished_jobs", "Records that this worker holds.", ["stage"])
OLDEST = Gauge("saidwhen_oldest_unfinished_seconds", "The age of the oldest record that this worker holds.", ["stage"])
IN_GROUP = Gauge("saidwhen_in_group", "1 while this worker is a working member of its consumer group.", ["stage"])
AUDIO_HEARD = Counter("saidwhen_transcribed_audio_seconds_total", "Audio sent to the transcription model.")
_BY = ["model", "version"]
TRANSCRIPTS = Counter("saidwhen_transcripts_total", "Transcripts that a model made.", [*_BY, "outcome"])
WORDS = Counter("saidwhen_words_total", "Their words.", _BY)
CONFIDENCE = Counter("saidwhen_word_confidence_total", "The sum of those words' confidences.", _BY)
SPEECH = Counter("saidwhen_speech_seconds_total", "Their sound that is speech, or may be.", _BY)
UNTRANSCRIBED = Counter("saidwhen_untranscribed_seconds_total", "How much of that has no words.", _BY)
FINISHED = Counter("saidwhen_videos_finished_total", "Videos that became searchable.")
SEARCHABLE = Histogram(
    "saidwhen_searchable_seconds",
    "Until a video is searchable, since it was accepted or published, by its length.",
    ["since", "length"],
    buckets=_SECONDS,
)
DISCOVERED = Counter("saidwhen_discovered_total", "Videos taken from sources.", ["kind"])
POLLS = Counter("saidwhen_polls_total", "Polls of sources.", ["kind", "outcome"])

REQUESTS = Histogram("saidwhen_request_seconds", "API requests.", ["route", "status"], buckets=_SECONDS[:8])
LAG = Gauge("saidwhen_stage_lag", "Unfinished records in a stage's topics.", ["for_stage"])
STAGE_OLDEST = Gauge("saidwhen_stage_oldest_seconds", "The age of a stage's oldest unfinished record.", ["for_stage"])
DEAD_LETTERS = Gauge("saidwhen_dead_letters", "Dead letters not yet redriven or discarded.", ["for_stage"])
AUDIO_WAITING = Gauge("saidwhen_audio_waiting_seconds", "The length of the videos that wait to be transcribed.")
SILENT_SOURCES = Gauge("saidwhen_silent_sources", "Watched sources that have not answered for an hour.")
