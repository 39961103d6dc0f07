"""How many re-encoded copies are recognised, and whether anything else is.

python -m benchmarks.copies CORPUS

The hash's settings were chosen on the `tune` half of the speakers, so the figures to quote are the `report` half's.
"""

import sys
import tempfile
from collections import Counter
from itertools import combinations
from pathlib import Path

import numpy as np

from app.media.copies import fingerprint as sound
from app.media.copies.sound_hash import hash_sound
from app.media.pcm import RATE
from benchmarks import corpus
from tests.support import media

ENCODINGS = {
    "AAC 64k": {"form": "mp4", "codec": "aac", "rate": 44100, "bit_rate": 64000},
    "AAC 32k in TS": {"form": "mpegts", "codec": "aac", "rate": 22050, "bit_rate": 32000},
    "MP3 48k": {"form": "mp3", "codec": "libmp3lame", "rate": 32000, "bit_rate": 48000},
    "Opus 24k": {"form": "webm", "codec": "libopus", "rate": 48000, "bit_rate": 24000},
}
EXCERPT_ROWS = 5 * sound.ROWS_PER_S


def through(samples, encoding):
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(media.encode(samples, **ENCODINGS[encoding]))
        return sound.fingerprint(corpus.decoded(file.name))


def is_shortlisted(new, known):
    """If the two share a key."""
    return bool(new.shortlist(known.sketches[:1]))


def loudest(samples, seconds):
    size = int(seconds * RATE)
    energy = np.cumsum(np.square(samples, dtype=np.float64))
    return slice(start := int((energy[size:] - energy[:-size]).argmax()), start + size)


def altered(clip, other, everything):
    """Pairs of an original and something that must not be taken for it. All keep its length, which is the hard case."""
    own = clip.samples
    stranger = np.resize(other.samples, len(own)) * own.std() / other.samples.std()

    def swapped(part, content):
        changed = own.copy()
        changed[part] = content
        return changed

    def under_music(samples):
        return corpus.over_music([corpus.Clip("", "", "", samples)], everything, below_db=0)[0].samples

    tune = under_music(own) - own
    for name, seconds in (("sentence", 2), ("word", 0.3)):
        part, content = loudest(own, seconds), stranger[loudest(stranger, seconds)]
        yield f"a {name} changed", own, swapped(part, content)
        yield f"a {name} silenced", own, swapped(part, 0)
        yield f"a {name} cut", own, np.pad(np.delete(own, part), (0, part.stop - part.start))
        yield f"a {name} changed under equally loud music", own + tune, swapped(part, content) + tune
    yield "only the music shared", own + tune, stranger + tune
    yield "only the music shared, 10 dB louder than the speech", own / 3.2 + tune, stranger / 3.2 + tune
    yield "only the first half shared", own, swapped(half := slice(len(own) // 2, None), stranger[half])


def with_long_ones(clips, everything):
    long = corpus.joined(clips)
    return clips + long + corpus.over_music(long, everything)


def hash_bits(clips):
    """The bits of an even hash that would collide as often, over different speakers' excerpts of one length."""
    speakers, keys = [], []
    for clip in clips:
        rows = sound.fingerprint(clip.samples)
        for start in range(0, len(rows) - EXCERPT_ROWS, 10):
            speakers.append(clip.speaker)
            keys.append(hash_sound(rows[start : start + EXCERPT_ROWS]).keys[0])
    are_strangers = np.array(speakers)[:, None] != np.array(speakers)
    share_a_bucket = np.array(keys)[:, None] == np.array(keys)
    return -np.log2(share_a_bucket[are_strangers].mean())


def report_recognition(name, everything):
    short = corpus.half(everything, name)
    clips = with_long_ones(short, everything)
    found, differences, probes, in_a_probed_bucket = Counter(), [], [], []
    for clip in clips:
        known = sound.fingerprint(clip.samples)
        known_hash = hash_sound(known)
        for encoding in ENCODINGS:
            new = through(clip.samples * 0.7, encoding)
            new_hash = hash_sound(new)
            differences.append(sound.difference_db(new, known)[0])
            probes.append(len(new_hash.keys))
            is_probed = known_hash.keys[0] in new_hash.keys
            in_a_probed_bucket.append(is_probed)
            is_compared = is_probed and is_shortlisted(new_hash, known_hash)
            found[encoding] += is_compared and sound.delay_of_copy_ms(new, known) is not None
    median_db, high_db = np.percentile(differences, (50, 98))
    print(
        f"The {name} half: recognised {found.total() / len(probes):.1%} of {len(probes)} copies: {dict(found)} of {len(clips)}"
    )
    print(
        f"  {np.mean(probes):.2f} probes on average and {max(probes)} at most reach the original's bucket for {np.mean(in_a_probed_bucket):.1%}"
    )
    print(f"  the hash is worth {hash_bits(short):.1f} bits besides the length")
    print(f"  copies differ by {median_db:.2f} dB at the median, {high_db:.2f} at the 98th percentile")


def report_wrong_matches(everything):
    spoken = [clip for clip in everything if clip.language not in ("none", "sung")]
    long = corpus.joined(corpus.half(everything, "report"))
    clips = spoken + long + corpus.over_music(long, everything)
    prints = [sound.fingerprint(clip.samples) for clip in clips]
    hashes = [hash_sound(rows) for rows in prints]
    # Wrong matches are counted at the comparison alone, as if the keys had collided.
    pairs = [(a, b) for a, b in combinations(range(len(clips)), 2) if clips[a].name != clips[b].name]
    matched = [
        (clips[a].name, clips[b].name) for a, b in pairs if sound.delay_of_copy_ms(prints[a], prints[b]) is not None
    ]
    print(f"Matches among {len(pairs)} pairs with different speech: {matched}")
    print(
        f"  pairs whose sketches would have them compared: {sum(is_shortlisted(hashes[a], hashes[b]) for a, b in pairs)}"
    )
    least, wrong, tried = {}, Counter(), [clip for clip in spoken + long if clip.seconds > 4][::2]
    for clip, other in zip(tried, tried[1:] + tried[:1], strict=True):
        for name, original, changed in altered(clip, other, everything):
            pair = sound.fingerprint(changed.astype(np.float32)), sound.fingerprint(original.astype(np.float32))
            least[name] = min(least.get(name, np.inf), sound.difference_db(*pair)[0])
            wrong[name] += sound.delay_of_copy_ms(*pair) is not None
    for name, difference in least.items():
        print(f"  {name}: {wrong[name]} wrong of {len(tried)}; least difference {difference:.2f} dB")


def main(folder):
    everything = corpus.load(folder)
    for name in ("tune", "report"):
        report_recognition(name, everything)
    report_wrong_matches(everything)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
