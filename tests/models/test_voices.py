"""Everybody on a track or a channel of their own is found, and no sound is found twice."""

import io

import av
import numpy as np
import pytest
from av.stream import Disposition

from app.media import pcm
from app.media.decode import Part, decode_audio, decode_voice
from app.media.opus import encode_opus
from app.media.pcm import RATE
from app.media.pictures.clip import Stretch, make_clip
from app.media.pictures.remux import remux_for_playback
from app.media.voices import MOST_VOICES
from tests.support import media
from tests.support.recordings import SECONDS, bleed, channels, hiss, placed, tracks

A, B, C = placed("lighthouse", 0.5), placed("orchard", 1.5), placed("recipe", 7)
SILENT, MUSIC, OTHER_MUSIC = media.silence(SECONDS), media.music(SECONDS), media.music(SECONDS, seed=1)
STEREO = {"layout": "stereo", "bit_rate": 96000}
FILM = np.stack([MUSIC, OTHER_MUSIC, A + C, hiss(0.01), MUSIC / 3, OTHER_MUSIC / 3])


@pytest.fixture
def decode(tmp_path):
    def run(data):
        (tmp_path / "upload").write_bytes(data)
        decoded = decode_audio([Part(tmp_path / "upload")], tmp_path / "mix", 3600)
        voices = []
        for voice in decoded.voices:
            decode_voice(decoded, voice, tmp_path / "voice")
            voices.append(pcm.to_samples((tmp_path / "voice").read_bytes()))
        return decoded, pcm.to_samples((tmp_path / "mix").read_bytes()), voices

    return run


def strength(person, samples):
    """How much of their sound is in the samples, within a fifth of a second of where it belongs."""
    size = 1 << (len(samples) + RATE).bit_length()
    match = np.abs(np.fft.irfft(np.fft.rfft(samples, size) * np.fft.rfft(person, size).conj(), size))
    return np.roll(match, RATE // 5)[: 2 * RATE // 5].max() / (person @ person)


SEVERAL = {
    "a call, left and right": (lambda: channels(A, B), [A, B]),
    "a call in MP3": (lambda: channels(A, B, form="mp3", codec="libmp3lame", bit_rate=64000), [A, B]),
    "a call at 8 kHz": (lambda: channels(A + hiss(0.003), B + hiss(0.003, 1), codec="pcm_mulaw", rate=8000), [A, B]),
    "a faint caller": (lambda: channels(A, B / 40), [A, B / 40]),
    "a track each": (lambda: tracks(A, B, C), [A, B, C]),
    "stereo tracks in MP4": (
        lambda: tracks((np.stack([A, A]), STEREO), (np.stack([B, B]), STEREO), form="mp4"),
        [A, B],
    ),
    "tracks in one language": (lambda: tracks((A, {"language": "eng"}), (B, {"language": "eng"})), [A, B]),
    "a mix before its tracks": (lambda: tracks((A + B + C) / 2, A, B, C), [A, B, C]),
    "a mix far louder than its tracks": (lambda: tracks((A + B) / 2, A / 20, B / 20), [A / 20, B / 20]),
    "microphones that bleed": (lambda: channels(A + bleed(B, -14), B + bleed(A, -14)), [A, B]),
    "a microphone with nobody at it": (lambda: tracks(A, bleed(A + B, -20) + hiss(), B), [A, B]),
    "six channels that are not 5.1": (lambda: channels(A, hiss(), SILENT, B, C, hiss(seed=1)), [A, B, C]),
    "a polyphonic mix and its channels": (lambda: channels((A + B) / 2, (A + B) / 2, A, B), [A, B]),
    "a guest who joins late": (lambda: tracks(A, (media.sound("recipe"), {"start_s": 7})), [A, C]),
    "a host who leaves early": (lambda: tracks(A[: 6 * RATE], C), [A, C]),
}


@pytest.mark.parametrize("kind", SEVERAL)
def test_each_person_is_a_voice_and_is_in_the_mix(decode, kind):
    make, people = SEVERAL[kind]

    decoded, mix, voices = decode(make())

    assert len(voices) == len(people)
    assert not decoded.partial
    for person, voice in zip(people, voices, strict=True):
        assert len(voice) == len(mix)
        assert min(strength(person, voice), strength(person, mix)) > 0.7
        assert all(strength(other, voice) * other.std() < 0.3 * person.std() for other in people if other is not person)


ONE = {
    "the same on both sides": lambda: channels(A + C, A + C),
    "one side": lambda: channels(hiss(), A + C),
    "people a little to each side": lambda: channels(A + C / 2, A / 2 + C),
    "speech over stereo music": lambda: channels(A + C + MUSIC / 2, A + C + OTHER_MUSIC / 2),
    "a room in stereo": lambda: channels(A + C + bleed(A + C, -6), bleed(A + C, 0)),
    "5.1": lambda: tracks((FILM, {"layout": "5.1", "codec": "ac3", "rate": 48000, "bit_rate": 384000})),
    "5.1 and its stereo mix": lambda: tracks(
        (FILM, {"layout": "5.1", "codec": "ac3", "rate": 48000, "bit_rate": 384000}),
        ((FILM[:2] + 0.7 * FILM[2] + 0.7 * FILM[4:]) / 2, STEREO),
    ),
    "two codecs": lambda: tracks(A + C, ((A + C) / 4, {"codec": "libmp3lame", "rate": 8000, "bit_rate": 16000})),
    "a copy that runs late": lambda: tracks(A + C, (A + C, {"start_s": 0.45})),
    "a silent second track": lambda: tracks(A + C, SILENT, hiss()),
    "a flagged dub": lambda: tracks((B, {"disposition": Disposition.dub}), A + C),
    "a flagged commentary": lambda: tracks(A + C, (B, {"disposition": Disposition.comment})),
    "a titled commentary": lambda: tracks((B, {"title": "Director's Commentary"}), A + C),
    "a titled description": lambda: tracks(A + C, (B, {"title": "Audio Description"})),
    "another language": lambda: tracks((A + C, {"language": "eng"}), (B, {"language": "ger"}), form="mp4"),
}


@pytest.mark.parametrize("kind", ONE)
def test_one_sound_is_one_voice_and_plays_from_the_file(decode, kind):
    decoded, mix, voices = decode(ONE[kind]())

    assert (len(voices), decoded.remixed, decoded.partial) == (1, False, False)
    assert strength(A, mix) > 0.25
    assert strength(B, mix) < 0.15


@pytest.mark.parametrize("first", [SILENT, hiss()], ids=["silence", "hiss"])
@pytest.mark.parametrize("about", [{}, {"title": "Commentary"}], ids=["plain", "commentary"])
def test_a_silent_first_track_gives_way(decode, first, about):
    decoded, mix, voices = decode(tracks(first, (A, about)))

    assert (len(voices), decoded.track, decoded.remixed) == (1, 2, True)
    assert strength(A, mix) > 0.9


def test_people_over_steady_music_are_both_found(decode):
    _, _, voices = decode(tracks(A / 2 + MUSIC, C / 2 + OTHER_MUSIC))

    assert [strength(person, voice) > 0.4 for person, voice in zip((A, C), voices, strict=True)] == [True, True]


def test_a_few_words_in_a_long_recording_are_a_voice(decode):
    host = np.tile(A + C, 10)
    guest = np.pad(media.sound("orchard")[: 2 * RATE], (61 * RATE, 57 * RATE))

    _, mix, voices = decode(tracks(host, guest + bleed(host, -25)))

    assert len(voices) == 2
    assert strength(guest, mix) > 0.7


def test_people_past_the_limit_share_the_last_voice(decode):
    word = media.sound("orchard")[RATE // 2 : 3 * RATE // 2]
    people = [np.pad(word, (turn * RATE, (SECONDS - turn - 1) * RATE)) for turn in range(MOST_VOICES + 2)]

    _, mix, voices = decode(tracks(*people))

    assert len(voices) == MOST_VOICES
    assert min(strength(person, mix) for person in people) > 0.7
    assert min(strength(person, voices[-1]) for person in people[-3:]) > 0.7


def test_each_of_two_joined_calls_keeps_its_sides(decode):
    _, _, (left, right) = decode(channels(A, B) + channels(C, A))

    assert strength(media.join(A, C), left) > 0.95
    assert strength(media.join(B, A), right) > 0.95


def test_a_track_with_no_decoder_makes_the_video_partial(decode):
    two = tracks(A, (B, {"codec": "ac3", "rate": 48000}))

    assert decode(two.replace(b"A_AC3", b"A_XYZ"))[0].partial


@pytest.mark.parametrize("form", ["matroska", "mp4"])
def test_the_copy_that_is_played_and_a_clip_have_the_picture_and_everybody(decode, tmp_path, form):
    decoded, _, _ = decode(tracks(A[: 6 * RATE], C, form=form))
    encode_opus(tmp_path / "mix", opus := tmp_path / "opus")

    assert remux_for_playback(tmp_path / "upload", tmp_path / "copy", opus, remixed=decoded.remixed)
    assert make_clip(tmp_path / "upload", decoded.track, Stretch(0, SECONDS), tmp_path / "clip", opus)

    for name in ("copy", "clip"):
        data = (tmp_path / name).read_bytes()
        with av.open(io.BytesIO(data)) as container:
            assert [stream.type for stream in container.streams] == ["video", "audio"]
        assert min(strength(person, media.samples_of(data)) for person in (A, C)) > 0.5
