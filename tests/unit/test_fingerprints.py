import random
import tracemalloc

import numpy as np
import pytest

from app.adapters.objects import Snapshot
from app.catalog.shared.sounds import MOST_IN_A_BUCKET, Bucket, KnownSound
from app.media.copies.fingerprint import ROWS_PER_S, delay_of_copy_ms, fingerprint, stretches
from app.media.copies.sound_hash import MOST_COMPARED, MOST_PROBES, hash_sound
from app.media.pcm import RATE
from tests.support import media

CLIPS = ("markets", "council", "science", "orchard", "lighthouse", "recipe", "german", "russian")


def hashed(samples):
    return hash_sound(fingerprint(samples))


def test_a_copy_is_compared_with_its_original_alone_however_many_strangers_share_the_key():
    chance, samples = random.Random(0), media.sound("markets")
    original, copy = hashed(samples), hashed(media.samples_of(media.encode(samples, "mp3", "libmp3lame")))
    strangers = [chance.getrandbits(128) for _ in range(MOST_IN_A_BUCKET - 2)]
    other_speech = hashed(media.join("council", "orchard")[: len(samples)])

    assert original.keys[0] in copy.keys
    assert copy.shortlist([original.sketches[0], *strangers, other_speech.sketches[0]]) == [0]


def test_no_sound_probes_more_than_four_buckets():
    rows = fingerprint(media.join("markets", "council"))
    sounds = [rows[start : start + 100 + start // 7] for start in range(0, 700, 7)]
    silence = fingerprint(media.silence(2.1))

    probes = [hash_sound(sound).keys for sound in (*sounds, silence)]

    assert max(map(len, probes)) == MOST_PROBES == 4
    assert all(len(set(keys)) == len(keys) for keys in probes)


def test_nine_in_ten_roughly_encoded_copies_probe_their_originals_bucket():
    is_probed = []
    for name in CLIPS:
        samples = media.sound(name)
        original = fingerprint(samples)
        copy = fingerprint(media.samples_of(media.encode(samples * 0.5, "adts", rate=22050, bit_rate=32000)))
        for start in range(0, 50, 10):
            is_probed.append(hash_sound(original[start:]).keys[0] in hash_sound(copy[start:]).keys)

    assert np.mean(is_probed) >= 0.9


@pytest.mark.parametrize("name", CLIPS)
def test_a_copy_that_padding_takes_past_a_whole_second_probes_the_shorter_length(name):
    rows = fingerprint(media.sound(name))

    for edge in range(2 * ROWS_PER_S, len(rows) - 2, ROWS_PER_S):
        assert hash_sound(rows[: edge - 1]).keys[0] in hash_sound(rows[: edge + 2]).keys


def test_different_sounds_of_one_length_spread_over_the_buckets():
    speech = media.join("markets", "council", "science", "orchard", "lighthouse", "recipe")
    excerpts = [speech[start : start + 5 * RATE] for start in range(0, 40 * RATE, RATE)]

    assert len({hashed(excerpt).keys[0] for excerpt in excerpts}) >= len(excerpts) - 1


def test_a_flood_of_near_copies_bounds_the_work_and_leaves_the_earliest_first():
    original = hashed(media.sound("markets"))

    shortlist = original.shortlist([original.sketches[0], *(original.sketches[0] ^ 1 << bit for bit in range(100))])

    assert (len(shortlist), shortlist[0]) == (MOST_COMPARED, 0)


def test_a_full_bucket_drops_its_oldest_video():
    bucket, sounds = Bucket("key"), [KnownSound(f"{n:020x}", n, "ab", 0) for n in range(MOST_IN_A_BUCKET + 1)]
    for sound in sounds:
        bucket = Bucket("key", Snapshot(bucket.content_with(sound)))

    assert bucket.sounds == sounds[1:]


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
