import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.models.messages import Correction
from app.models.subtitles import text_of
from app.text.transcripts.corrections import corrected, located
from app.text.transcripts.misheard import mishearing_in
from tests.support.messages import START, words

HEARD = words("We met Rama Swami at the the bridge, and Rama Swami's dog.")


def correction(of, first, last, text, name="a"):
    times = {"start_ms": of[first].start_ms, "end_ms": of[last].end_ms}
    return located(of, Correction(id=name, **times, text=text, was="", before="", after="", at=START))


def shifted(transcript, ms):
    return [word.model_copy(update={"start_ms": word.start_ms + ms, "end_ms": word.end_ms + ms}) for word in transcript]


@pytest.mark.parametrize(
    ("first", "last", "text", "expected"),
    [
        (2, 3, "Ramaswamy", "We met Ramaswamy at the the bridge,"),
        (5, 6, "the", "We met Rama Swami at the bridge,"),
        (6, 6, "", "We met Rama Swami at the bridge,"),
        (0, 0, "So we", "So we met Rama Swami at the the bridge,"),
        (7, 7, "<b>old bridge</b>,", "We met Rama Swami at the the <b>old bridge</b>,"),
    ],
)
@pytest.mark.parametrize("shift_ms", [0, 150, 300, 700])
def test_a_correction_finds_its_words_whatever_another_model_makes_of_the_times(first, last, text, expected, shift_ms):
    result = corrected(shifted(HEARD, shift_ms), [correction(HEARD, first, last, text)])

    assert text_of(result) == f"{expected} and Rama Swami's dog."


@pytest.mark.parametrize("heard_now", ["Ramaswamy", "Ram a Swami", "drama"])
def test_it_replaces_whatever_another_model_wrote_between_the_same_neighbours(heard_now):
    again = shifted(words(f"We met {heard_now} at the bridge"), 200)

    assert text_of(corrected(again, [correction(HEARD, 2, 3, "Ramaswamy")])) == "We met Ramaswamy at the bridge"


def test_in_a_whole_sentence_only_the_changed_words_are_marked_and_the_rest_keep_their_times():
    result = corrected(HEARD, [correction(HEARD, 0, 7, "We met Ramaswamy at the bridge,")])

    assert [(word.text, word.heard) for word in result if word.correction] == [(" Ramaswamy", " Rama Swami")]
    assert (result[2].start_ms, result[2].end_ms) == (HEARD[2].start_ms, HEARD[3].end_ms)
    assert result[:2] + result[-5:] == HEARD[:2] + HEARD[-5:]


def test_a_second_correction_remembers_what_the_model_wrote():
    first = correction(HEARD, 7, 7, "ridge,")
    second = correction(corrected(HEARD, [first]), 7, 7, "fridge,", "b")

    assert [(word.text, word.heard) for word in corrected(HEARD, [first, second]) if word.correction] == [
        (" fridge,", " bridge,")
    ]


def test_words_can_be_put_where_none_were_heard_and_in_a_script_with_no_spaces():
    blank = Correction(id="a", start_ms=9000, end_ms=9900, text="Good night.", was="", before="", after="", at=START)
    chinese = words("我|们|去|背|景|了")

    assert text_of(corrected([], [blank])) == "Good night."
    assert text_of(corrected(HEARD, [located(HEARD, blank)])).endswith("dog. Good night.")
    assert text_of(corrected(chinese, [correction(chinese, 3, 4, "北京")])) == "我们去北京了"


@given(
    st.lists(
        st.tuples(st.integers(0, 11), st.integers(0, 3), st.sampled_from(["", "x", "the dog", "a b c d e"])), max_size=6
    )
)
def test_times_stay_in_order_under_any_corrections_and_any_undoing(changes):
    made, now = [], HEARD
    for first, more, text in changes:
        if first < len(now):
            made.append(correction(now, first, min(first + more, len(now) - 1), text, str(len(made))))
            now = corrected(now, made[-1:])

    for kept in (made, made[1:], made[::2]):
        times = [ms for word in corrected(HEARD, kept) for ms in (word.start_ms, word.end_ms)]
        assert times == sorted(times)


def test_a_corrected_name_is_found_elsewhere_with_its_punctuation():
    mishearing = mishearing_in(correction(HEARD, 0, 4, "We met Ramaswamy at"))

    assert list(mishearing.places([word.text for word in HEARD])) == [(2, 3, "Ramaswamy"), (9, 10, "Ramaswamy's")]


@pytest.mark.parametrize(("first", "text"), [(7, "ridge,"), (7, "Bridge."), (0, "They"), (7, "42"), (7, "")])
def test_nothing_is_offered_unless_a_name_was_misheard(first, text):
    assert mishearing_in(correction(HEARD, first, first, text)) is None


def test_a_correction_follows_its_words_when_their_estimated_times_prove_to_be_far_out():
    long = words("One two three four five six seven eight nine ten eleven twelve Rama Swami said so.")
    made = correction(long, 12, 13, "Ramaswamy")

    assert text_of(corrected(shifted(long, 5000), [made])).endswith("ten eleven twelve Ramaswamy said so.")


def test_what_a_user_typed_into_a_hole_is_not_doubled_when_a_later_model_hears_it():
    whole = words("We met lob stars and lob stars at the bridge.")
    times = {"start_ms": whole[2].start_ms, "end_ms": whole[6].end_ms}
    asked = Correction(id="a", **times, text="lobsters and lobsters", was="", before="", after="", at=START)
    made = located([*whole[:2], *whole[7:]], asked)

    assert text_of(corrected(whole, [made])) == "We met lobsters and lobsters at the bridge."
