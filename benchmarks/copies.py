"""How many re-encoded copies are recognised, and whether anything else is.

python -m benchmarks.copies CORPUS
"""

import sys
import tempfile
from collections import Counter
from itertools import combinations
from pathlib import Path

import numpy as np

from app.media import fingerprint as sound
from app.media.pcm import RATE
from app.media.sound_hash import hash_sound
from benchmarks import corpus
from tests.support import media

ENCODINGS = {
    "AAC 64k": {"form": "mp4", "codec": "aac", "rate": 44100, "bit_rate": 64000},
    "AAC 32k in TS": {"form": "mpegts", "codec": "aac", "rate": 22050, "bit_rate": 32000},
    "MP3 48k": {"form": "mp3", "codec": "libmp3lame", "rate": 32000, "bit_rate": 48000},
    "Opus 24k": {"form": "webm", "codec": "libopus", "rate": 48000, "bit_rate": 24000},
}


def through(samples, encoding):
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(media.encode(samples, **ENCODINGS[encoding]))
        return sound.fingerprint(corpus.decoded(file.name))


def is_shortlisted(new, known):
    """If the two share a key."""
    return bool(new.shortlist([known.added_to(b"", "known")]))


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


def main(folder):
    everything = corpus.load(folder)
    spoken = [clip for clip in everything if clip.language not in ("none", "sung")]
    long = corpus.joined(corpus.half(everything, "report"))
    clips = spoken + long + corpus.over_music(long, everything)
    prints = [sound.fingerprint(clip.samples) for clip in clips]
    filings = [hash_sound(rows) for rows in prints]
    found, differences = Counter(), []
    for clip, known, filed in zip(clips, prints, filings, strict=True):
        for encoding in ENCODINGS:
            new = through(clip.samples * 0.7, encoding)
            differences.append(sound.difference_db(new, known)[0])
            filing = hash_sound(new)
            is_found = filed.keys[0] in filing.keys and is_shortlisted(filing, filed)
            found[encoding] += is_found and sound.delay_of_copy_ms(new, known) is not None
    print(
        f"Recognised {sum(found.values()) / len(differences):.1%} of {len(differences)} copies: {dict(found)} of {len(clips)}"
    )
    print(
        f"  they differ by {np.median(differences):.2f} dB at the median, {np.percentile(differences, 98):.2f} at the 98th percentile"
    )

    # Wrong matches are counted at the comparison alone, as if the keys had collided.
    pairs = [(a, b) for a, b in combinations(range(len(clips)), 2) if clips[a].name != clips[b].name]
    matched = [
        (clips[a].name, clips[b].name) for a, b in pairs if sound.delay_of_copy_ms(prints[a], prints[b]) is not None
    ]
    print(f"Matches among {len(pairs)} pairs with different speech: {matched}")
    print(
        f"  pairs whose sketches would have them compared: {sum(is_shortlisted(filings[a], filings[b]) for a, b in pairs)}"
    )
    least, wrong, tried = {}, Counter(), [clip for clip in spoken + long if clip.seconds > 4][::2]
    for clip, other in zip(tried, tried[1:] + tried[:1], strict=True):
        for name, original, changed in altered(clip, other, everything):
            pair = sound.fingerprint(changed.astype(np.float32)), sound.fingerprint(original.astype(np.float32))
            least[name] = min(least.get(name, np.inf), sound.difference_db(*pair)[0])
            wrong[name] += sound.delay_of_copy_ms(*pair) is not None
    for name, difference in least.items():
        print(f"  {name}: {wrong[name]} wrong of {len(tried)}; least difference {difference:.2f} dB")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
