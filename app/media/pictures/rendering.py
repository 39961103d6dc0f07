"""Frames as a player shows them: deinterlaced, in square pixels, and in BT.709's colours."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import groupby
from tempfile import NamedTemporaryFile

import av
import numpy as np
from av.filter import Graph
from av.video.reformatter import ColorPrimaries, ColorTrc
from numpy.typing import NDArray

_UNSPECIFIED_MATRIX = 2
_LEAST_HD_LINES = 720
_TABLE_SIDE = 65
_WHITE_NITS = 203  # HDR's reference white, by BT.2408.
_KNEE = 0.8  # Light above this share of white is compressed, so that highlights keep some detail.
_BT2020_TO_BT709 = np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]])
_EXACT_RGB = ":flags=bicubic+accurate_rnd+full_chroma_int"
_TURNS = {1: ["transpose=cclock"], 2: ["hflip", "vflip"], 3: ["transpose=clock"]}


def quarter_turns(frame: av.VideoFrame) -> int:
    return round(frame.rotation / 90) % 4


def rendered(frames: Iterable[av.VideoFrame], size: list[int], turns: int) -> Iterator[av.VideoFrame]:
    """One in yuv420p for each, scaled to `size` and then turned anticlockwise."""
    for _, alike in groupby(frames, _form_of):  # A broadcast may change its form at any splice.
        graph = None
        for number, frame in enumerate(alike):
            graph = graph or _graph(frame, size, turns, is_still=False)
            frame.pts = number
            graph.vpush(frame)
            yield from _ready(graph)
        assert graph is not None
        graph.vpush(None)
        yield from _ready(graph)


def rendered_still(frame: av.VideoFrame, size: list[int]) -> av.VideoFrame:
    """Upright, in RGB."""
    graph = _graph(frame, size, quarter_turns(frame), is_still=True)
    graph.vpush(frame)
    return graph.vpull()


def _form_of(frame: av.VideoFrame) -> tuple[object, ...]:
    return frame.width, frame.height, frame.format.name, frame.colorspace, frame.color_range, frame.color_trc


def _ready(graph: Graph) -> Iterator[av.VideoFrame]:
    with suppress(av.BlockingIOError, av.EOFError):
        while True:
            yield graph.vpull()


def _graph(frame: av.VideoFrame, size: list[int], turns: int, *, is_still: bool) -> Graph:
    is_untagged_hd = frame.colorspace == _UNSPECIFIED_MATRIX and min(frame.width, frame.height) >= _LEAST_HD_LINES
    source = f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}:time_base=1/25"
    scale = f"scale={size[0]}:{size[1]}:in_color_matrix={'bt709' if is_untagged_hd else 'auto'}"
    form, output = ("rgb24", _EXACT_RGB) if is_still else ("yuv420p", ":out_color_matrix=bt709:out_range=tv")
    steps = [f"buffer={source}:colorspace={frame.colorspace}:range={frame.color_range}"]
    if is_still and frame.interlaced_frame:  # With no neighbours, bwdif sees no movement and keeps both fields.
        steps.append("field")
    elif not is_still and min(frame.width, frame.height) >= 8:  # bwdif refuses a picture of only a few lines.
        steps.append("bwdif=mode=send_frame:deint=interlaced")
    with NamedTemporaryFile("w", suffix=".cube") as table:
        is_hdr = frame.color_trc in (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)
        if is_hdr or frame.color_primaries == ColorPrimaries.BT2020:
            print(_colour_table(frame.color_trc), file=table, flush=True)
            steps += [scale + _EXACT_RGB, "format=gbrp16le", f"lut3d=file='{table.name}'", f"scale=iw:ih{output}"]
        else:
            steps.append(scale + output)
        graph = Graph()
        graph.threads = 1
        steps += [f"format={form}", *_TURNS.get(turns, []), "buffersink"]
        graph.link_nodes(*(graph.add(*step.split("=", 1)) for step in steps)).configure()
    return graph


@cache
def _colour_table(transfer: int) -> str:
    """From BT.2020 to BT.709. PyAV's FFmpeg lacks zscale, and its scale filter takes seconds and dulls the colours."""
    levels = np.linspace(0, 1, _TABLE_SIDE)
    signal = np.stack(np.meshgrid(levels, levels, levels, indexing="ij")[::-1], axis=-1).reshape(-1, 3)
    light = (_light_of(signal, transfer) @ _BT2020_TO_BT709.T).clip(0)
    brightest = light.max(axis=1, keepdims=True).clip(_KNEE)
    over = brightest - _KNEE
    light *= (_KNEE + (1 - _KNEE) * over / (over + 1 - _KNEE)) / brightest
    rows = (f"{red:.4f} {green:.4f} {blue:.4f}" for red, green, blue in (light ** (1 / 2.4)).tolist())
    return "\n".join([f"LUT_3D_SIZE {_TABLE_SIDE}", *rows])


def _light_of(signal: NDArray[np.float64], transfer: int) -> NDArray[np.float64]:
    """Where white is 1. The curves are BT.2100's, with HLG on a display of 1,000 nits."""
    light: NDArray[np.float64] = signal**2.4
    if transfer == ColorTrc.SMPTE2084:
        power = signal ** (1 / 78.84375)
        light = ((power - 0.8359375).clip(0) / (18.8515625 - 18.6875 * power)) ** (1 / 0.1593017578125)
        light *= 10_000 / _WHITE_NITS
    elif transfer == ColorTrc.ARIB_STD_B67:
        light = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
        light = light**1.2 * 1000 / _WHITE_NITS  # On each channel, as zscale has it, which keeps colours stronger.
    return light
