import random
import tracemalloc

import numpy as np
import pytest

from app.media.fingerprint import ROWS_PER_S, delay_of_copy_ms, fingerprint, stretches
from app.media.sound_hash import MOST_COMPARED, MOST_UNDER_A_KEY, SoundHash, hash_sound
from tests.support import media

ORIGINAL = "f" * 20


def filing(samples):
    return hash_sound(fingerprint(samples))


def crowded(filed, sketches):
    for number, sketch in enumerate(sketches):
        filed = SoundHash([], [sketch]).added_to(filed, f"{number:020x}")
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


@pytest.fixture(scope="module")
def three_hours():
    rows = fingerprint(media.join("markets", "council", "orchard"))
    return np.resize(rows, (3 * 3600 * ROWS_PER_S, rows.shape[1]))


def test_a_long_copy_is_recognised_without_unpacking_it_whole(three_hours):
    late = np.pad(three_hours, ((2, 0), (0, 0)))
    tracemalloc.start()
    delay_ms = delay_of_copy_ms(late, three_hours)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert delay_ms == 40
    assert peak_bytes < 4 * three_hours.nbytes


def test_a_third_of_a_second_changed_is_noticed_where_two_stretches_of_a_long_copy_meet(three_hours):
    changed, (_, edge) = three_hours.copy(), stretches(0, len(three_hours))[17]
    changed[edge - 8 : edge + 8] = np.where(changed[edge - 8 : edge + 8] > 150, 0, 200)

    assert delay_of_copy_ms(changed, three_hours) is None
