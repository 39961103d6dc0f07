"""Misheard names, and how unsure of each a model must have been for `sounds:` to find it."""

from tests.support import messages

# The transcript's method, and the confidence of every word.
WAYS = {
    "doubted": ("model", 0.4),
    "unsure": ("model", 0.7),
    "sure": ("model", 0.95),
    "supplied": ("supplied", 1),
    "captions": ("captions", 0.7),
}
UNRATED = {"supplied", "captions"}
# The query, what was written, and the ways of writing it in which it is found.
CASES = [
    ("sounds:DSUVIA", "the launch of Disturbia went well", {"doubted", "unsure"}),
    ("sounds:Fauci", "we asked Fouchy about it", {"doubted"}),
    ("sounds:Fauci NEAR/2 asked", "we asked Fouchy about it", {"doubted"}),
    ("sounds:Nagaland", "rain in Nagland today", {"doubted", "unsure", *UNRATED}),
    ("sounds:Pasighat", "rain in Pasi Gat today", set(WAYS)),
    ("sounds:Sitharaman", "then Sita Roman spoke", set(WAYS)),
    ("sounds:Khandu", "sales in Canada grew", UNRATED),
    ("sounds:America", "most Americans agree", UNRATED),
    ("sounds:Disaster", "the Minister spoke", UNRATED),
    ("sounds:Kiev", "they flew to Kyiv today", set(WAYS)),
    ('sounds:"Droupadi Murmu"', "then Dropati Mumu spoke", set(WAYS)),
    ('sounds:"Pema Khandu"', "then Prima Kandu spoke", {"doubted", "unsure", *UNRATED}),
]


def by_a_model(message, confidences):
    return _rated(message, "model", confidences)


def transcribed(said, how):
    method, confidence = WAYS[how]
    message = messages.transcribed(messages.video((said, how), "-"), said)
    return _rated(message, method, [confidence] * len(message.transcript.words))


def _rated(message, method, confidences):
    pairs = zip(message.transcript.words, confidences, strict=True)
    words = [word.model_copy(update={"confidence": confidence}) for word, confidence in pairs]
    return message.model_copy(
        update={"transcript": message.transcript.model_copy(update={"words": words, "method": method})}
    )
