"""What tracks are called, and how large they may be."""

NAME_PATTERN = "[a-z][a-z0-9_-]{0,39}"
NOTES, SPEAKERS, SCREEN, MEANING = "notes", "speakers", "screen", "meaning"
UNKNOWN_SPEAKER = "unknown"
MAX_TRACKS, MAX_SPANS = 20, 10_000
