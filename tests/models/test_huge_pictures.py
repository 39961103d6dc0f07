"""A small file can describe a picture of a gigabyte. Nothing may unpack it."""

import io
import json
import struct
import subprocess
import sys
import zlib
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from av.stream import Disposition

from app.media.pcm import RATE
from tests.support import media

SIDE = 16000
SOUND = media.sound("lighthouse")[: 2 * RATE]
# The kernel's high-water mark starts afresh with a new program. That of getrusage is inherited from the parent.
EXAMINE = """
import json, re, sys
from pathlib import Path
from app.media.decode import Part, decode_audio
from app.media.duration import measure_s
from app.media.pictures.remux import remux_for_playback
from app.media.pictures.thumbnail import thumbnail_of

def peak_mb():
    return int(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1]) / 1024

path = Path(sys.argv[1])
before_mb = peak_mb()
measured_s = measure_s([Part(path)], 60)
decoded = decode_audio([Part(path)], path.with_name("audio"), 60)
has_thumbnail = thumbnail_of(path) is not None
remux_for_playback(path, path.with_name("copy"))
print(json.dumps([measured_s, decoded.duration_s, has_thumbnail, peak_mb() - before_mb]))
"""

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Peak memory is read from /proc.")


def small_frame(codec, pixel_format):
    encoder = av.CodecContext.create(codec, "w")
    encoder.width = encoder.height = 64
    encoder.pix_fmt = pixel_format
    encoder.time_base = Fraction(1, 1)
    frame = av.VideoFrame.from_ndarray(np.zeros((64, 64, 3), np.uint8), "rgb24").reformat(format=pixel_format)
    return b"".join(bytes(packet) for packet in (*encoder.encode(frame), *encoder.encode(None)))


def png():
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    # After a full flush, a piece of a deflate stream stands alone and can be repeated.
    packer = zlib.compressobj(wbits=-15)
    hundred_rows = packer.compress(bytes((1 + 3 * SIDE) * 100)) + packer.flush(zlib.Z_FULL_FLUSH)
    checksum = ((1 + 3 * SIDE) * SIDE % 65521) << 16 | 1
    pixels = b"\x78\x9c" + hundred_rows * (SIDE // 100) + packer.flush() + checksum.to_bytes(4)
    header = struct.pack(">IIBBBBB", SIDE, SIDE, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")


def jpeg():
    start, _, end = small_frame("mjpeg", "yuvj420p").partition(b"\x08\x00\x40\x00\x40")
    return start + struct.pack(">BHH", 8, SIDE, SIDE) + end[:-2] + bytes(6_000_000) + end[-2:]


def gif():
    return small_frame("gif", "rgb8").replace(struct.pack("<HH", 64, 64), struct.pack("<HH", SIDE, SIDE), 1)


def h264():
    """One block of a huge frame, whose rest a decoder fills in."""

    def golomb(number):
        return f"{number + 1:b}".zfill(2 * (number + 1).bit_length() - 1)

    def unit(kind, bits):
        bits += "1" + "0" * (-(len(bits) + 1) % 8)
        return b"\0\0\0\1" + bytes([kind]) + int(bits, 2).to_bytes(len(bits) // 8)

    sequence = f"{66:08b}{0:08b}{62:08b}11{golomb(2)}{golomb(1)}0{golomb(SIDE // 16 - 1) * 2}1100"
    picture = "1100111000111000"
    block = f"1{golomb(7)}1" + "0000" + "1" + "00" + "1" + f"{golomb(3)}111"
    return unit(0x67, sequence) + unit(0x68, picture) + unit(0x65, block)


def with_frame(form, codec, frame, sound_codec, claimed_side, is_cover):
    with av.open(output := io.BytesIO(), "w", form) as container:
        _, write_sound = media.add_track(container, SOUND, sound_codec, 44100)
        video = container.add_mux_stream(codec, 1, width=claimed_side, height=claimed_side)
        if is_cover:
            video.disposition = Disposition.attached_pic.value
        for second in range(1 if is_cover else 2):
            packet = av.Packet(frame)
            packet.stream = video
            packet.time_base = Fraction(1, 1)
            packet.pts = packet.dts = second
            packet.is_keyframe = True
            container.mux(packet)
        write_sound()
    return output.getvalue()


@pytest.mark.parametrize(
    ("form", "codec", "frame", "sound_codec", "claimed_side", "is_cover"),
    [
        pytest.param("mp3", "png", png, "libmp3lame", SIDE, True, id="PNG cover of an MP3"),
        pytest.param("flac", "mjpeg", jpeg, "flac", SIDE, True, id="JPEG cover of a FLAC"),
        pytest.param("mov", "png", png, "aac", 64, False, id="PNG video that claims to be small"),
        pytest.param("matroska", "mjpeg", jpeg, "aac", SIDE, False, id="MJPEG video"),
        pytest.param("mov", "gif", gif, "aac", 64, False, id="GIF video that claims to be small"),
        pytest.param("mp4", "h264", h264, "aac", 64, False, id="H.264 that claims to be small"),
        pytest.param("mpegts", "h264", h264, "aac", SIDE, False, id="H.264 broadcast"),
        pytest.param("flv", "h264", h264, "aac", 64, False, id="H.264 that no header announces"),
    ],
)
def test_a_huge_picture_costs_no_memory_and_its_sound_is_heard(
    tmp_path, form, codec, frame, sound_codec, claimed_side, is_cover
):
    (tmp_path / "upload").write_bytes(with_frame(form, codec, frame(), sound_codec, claimed_side, is_cover))

    child = subprocess.run(
        [sys.executable, "-c", EXAMINE, tmp_path / "upload"],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        check=True,
    )

    measured_s, decoded_s, has_thumbnail, added_mb = json.loads(child.stdout)
    assert [measured_s, decoded_s] == pytest.approx([2, 2], abs=0.1)
    assert not has_thumbnail
    assert added_mb < 100  # H.264's decoder builds about 70 MB of tables before it checks a frame's size.
