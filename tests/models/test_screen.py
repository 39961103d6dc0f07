import io

import av
import numpy as np
import pytest

from app.errors import PermanentError
from app.media.pictures.ocr import Ocr
from app.media.pictures.screen import MOST_READS_A_MINUTE, Reading, ScreenReader, spans_of
from app.media.pictures.thumbnail import frame_at, thumbnail_of
from app.models.messages import Cue
from tests.models.test_huge_pictures import h264, with_frame
from tests.support import media
from tests.support.screen import showing

NAME, PLACE = "Jane Roe, Minister of Finance", "Live from Porto Alegre"


@pytest.fixture(scope="module")
def reader():
    return ScreenReader()


@pytest.fixture
def saved(tmp_path):
    def save(data):
        (tmp_path / "upload").write_bytes(data)
        return tmp_path / "upload"

    return save


def read(reader, path, *bounds_s):
    bounds_ms = [seconds * 1000 for seconds in bounds_s or (0, 60)]
    lines = [
        line for at, start in enumerate(bounds_ms[:-1]) for line in reader.read(path, start, bounds_ms[at + 1]).lines
    ]
    return [(span.start_ms / 1000, span.end_ms / 1000, span.text) for span in spans_of(lines)]


def pixels(jpeg):
    with av.open(io.BytesIO(jpeg)) as container:
        return next(container.decode(video=0)).to_ndarray(format="bgr24")


def test_text_anywhere_in_the_frame_is_found_for_as_long_as_it_is_up(reader, saved):
    path = saved(showing([(1, 4, NAME), (3, 7, PLACE, 10), (6, 8, NAME)], 9, media.clip("council")))

    assert read(reader, path) == [(1, 4, NAME), (3, 7, PLACE), (6, 8, NAME)]


def test_the_lines_of_a_slide_are_one_span_from_top_to_bottom(reader, saved):
    path = saved(showing([(1, 3, "Harbour bridge", 20), (1, 3, "opens in March", 60), (3, 5, "Questions", 20)], 5))

    assert read(reader, path) == [(1, 3, "Harbour bridge\nopens in March"), (3, 5, "Questions")]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Votes in favour: 41", "Votes in favour: 47"),
        ("The budget", "The budget has passed"),
        ("The budget has passed", "The budget"),
        ("The council voted for the new harbour", "The council voted for the new harbour tax"),
    ],
)
def test_a_small_change_to_a_line_is_read(reader, saved, first, second):
    assert read(reader, saved(showing([(0, 2, first), (2, 4, second)], 4))) == [(0, 2, first), (2, 4, second)]


def test_footage_without_text_gives_none(reader, saved):
    assert read(reader, saved(showing([], 12))) == []


@pytest.mark.parametrize("form", ["mp4", "matroska", "mpegts"])
def test_stretches_join_into_what_one_reading_gives(reader, saved, form):
    path = saved(showing([(2, 9, NAME), (10, 11, PLACE)], 12, form=form, start_s=100 * (form == "mpegts")))

    assert read(reader, path, 0, 5, 8, 20) == read(reader, path) == [(2, 9, NAME), (10, 11, PLACE)]
    assert [reader.read(path, start, start + 1000).has_more for start in (0, 11_000, 50_000)] == [True, False, False]


@pytest.mark.parametrize("rotation", [90, -90, 180])
def test_a_phones_picture_is_turned_as_a_player_turns_it(reader, saved, rotation):
    path = saved(showing([(0, 2, "Jane Roe")], 2, size=(360, 640), rotation=rotation))

    assert read(reader, path) == [(0, 2, "Jane Roe")]
    assert pixels(frame_at(path, 1000)).shape == (640, 360, 3)
    assert pixels(thumbnail_of(path)).shape == (320, 180, 3)


def test_a_frame_that_is_held_for_seconds_is_read_for_all_of_them(reader, saved):
    path = saved(showing([(0, 4, NAME), (4, 8, PLACE)], 8, rate=0.25))

    assert read(reader, path, 0, 2, 6, 60) == [(0, 4, NAME), (4, 8, PLACE)]


def test_text_that_never_stops_changing_is_read_only_up_to_the_cap(reader, saved):
    words = np.random.default_rng(0).integers(10_000, 99_999, (15, 10))
    texts = [(second, second + 1, str(words[second, row]), 35 * row) for second in range(15) for row in range(10)]

    lines = reader.read(saved(showing(texts, 15, rate=2)), 0, 15_000).lines

    assert 40 < len(lines) <= 50 + MOST_READS_A_MINUTE / 4
    assert lines[-1].start_ms >= 10_000


def test_a_ticker_is_read_every_few_seconds_and_not_at_every_step(reader, saved):
    news = "rain floods the old harbour and closes the bridge while the council meets to vote on a budget for repairs"
    texts = [(step / 2, step / 2 + 0.5, news[2 * step :]) for step in range(24)]

    spans = read(reader, saved(showing(texts, 12, rate=2)))

    assert 2 <= len(spans) <= 4
    assert "council meets" in spans[-1][2]


def test_the_same_words_much_later_are_another_span():
    lines = [Cue(start_ms=start, end_ms=start + 2000, text=NAME) for start in (9000, 0, 2000)]

    assert [(span.start_ms, span.end_ms) for span in spans_of(lines)] == [(0, 4000), (9000, 11_000)]


def test_the_frame_at_a_time_shows_the_text_of_that_time(saved):
    path, ocr = saved(showing([(0, 5.5, NAME), (5.5, 8, PLACE)], 8)), Ocr()

    pictures = [pixels(frame_at(path, at_ms)) for at_ms in (0, 5499, 5500, 99_000)]

    assert pictures[0][0, 0].tolist() == pytest.approx([90, 50, 30], abs=6)
    assert [ocr.read(picture, ocr.find(picture)[-1]) for picture in pictures] == [NAME, NAME, PLACE, PLACE]


@pytest.mark.parametrize("size", [(2, 2), (1280, 8), (8, 1280)])
def test_a_picture_too_thin_for_text_gives_none(reader, saved, size):
    assert read(reader, saved(showing([(0, 2, NAME, -12)], 2, size=size))) == []


@pytest.mark.parametrize(
    "make",
    [lambda: media.encode(media.silence(2)), lambda: with_frame("mp4", "h264", h264(), "aac", 64, False)],
    ids=["only sound", "a huge picture"],
)
def test_a_file_with_no_picture_that_may_be_decoded_has_no_text_and_no_frame(reader, saved, make):
    path = saved(make())

    assert reader.read(path, 0, 60_000) == Reading([], has_more=False)
    assert frame_at(path, 0) is None


def test_a_file_that_is_not_media_is_refused(reader, saved):
    with pytest.raises(PermanentError, match="web page"):
        reader.read(saved(b"<html>"), 0, 1000)
