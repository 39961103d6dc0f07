import random

from app.speech.filing import MOST_COMPARED, MOST_UNDER_A_KEY, Filing, filing_of
from app.speech.fingerprint import fingerprint
from tests.support import media

ORIGINAL = "f" * 20


def filing(samples):
    return filing_of(fingerprint(samples))


def crowded(filed, sketches):
    for number, sketch in enumerate(sketches):
        filed = Filing([], [sketch]).added_to(filed, f"{number:020x}")
    return filed


def test_a_copy_is_compared_with_its_original_alone_however_many_strangers_share_the_key():
    chance, samples = random.Random(0), media.sound("markets")
    original, copy = filing(samples), filing(media.samples_of(media.encode(samples, "mp3", "libmp3lame")))
    strangers = [chance.getrandbits(128) for _ in range(MOST_UNDER_A_KEY - 2)]
    other_speech = filing(media.join("council", "orchard")[: len(samples)])
    filed = crowded(original.added_to(b"", ORIGINAL), [*strangers, other_speech.sketches[0]])

    assert original.keys[0] in copy.keys
    assert copy.shortlist([filed, b""]) == [ORIGINAL]


def test_a_flood_of_near_copies_bounds_the_work_and_leaves_the_earliest_first():
    original = filing(media.sound("markets"))
    filed = crowded(original.added_to(b"", ORIGINAL), [original.sketches[0] ^ 1 << bit for bit in range(100)])

    assert len(original.shortlist([filed])) == MOST_COMPARED
    assert original.shortlist([filed])[0] == ORIGINAL


def test_a_full_key_drops_its_oldest_video():
    original = filing(media.sound("markets"))
    filed = crowded(original.added_to(b"", ORIGINAL), range(MOST_UNDER_A_KEY))

    assert len(filed.splitlines()) == MOST_UNDER_A_KEY
    assert original.shortlist([filed]) == []
