from playwright.sync_api import expect

from tests.integration.test_true_answers import speakers_in, with_speakers
from tests.support.browser import assert_usable, button, press, write


def test_a_hit_names_each_speaker_of_a_phrase_that_two_say(page, pipeline, word):
    with_speakers(pipeline, f"Raise {word} never", ["Ada", "Ada", "Bo"])

    page.goto(f"/?q={word}")
    expect(page.locator(".moment > span")).to_have_text(f"Ada Raise {word}")
    page.goto(f'/?q="{word} never"')
    expect(page.locator(".moment > span")).to_have_text(f"Ada: Raise {word} Bo: never")


def test_either_end_of_a_citation_is_moved_before_it_is_copied_again(any_page, pipeline, word):
    page = any_page
    pipeline.spoken(f"It rained. Then {word} left. Or not.")
    page.goto(f"/?q={word}")
    press(button(page, "Cite"))
    quote = page.get_by_role("group", name="Citation").locator("mark")
    expect(quote).to_have_text(f"Then {word} left.")

    for label in ("Start later", "End later", "End later"):
        press(button(page, label))

    expect(quote).to_have_text(f"… {word} left. Or not.")
    assert_usable(page)
    press(button(page, "Copy the citation"))
    pipeline.eventually(lambda: page.evaluate("navigator.clipboard.readText()").startswith(f"“… {word} left. Or not.”"))
    press(button(page, "Done"))
    expect(button(page, "Cite")).to_be_focused()


def test_a_merge_asks_first_and_can_be_undone_and_naming_keeps_the_focus(page, pipeline):
    video_id = with_speakers(pipeline, "Yes. No.", ["Speaker 1", "Speaker 2"])
    page.goto(f"/?video={video_id}")

    def name(speaker, new):
        press(button(page, f"Name: {speaker}"))
        write(page.get_by_label(f"Who is {speaker}?"), new)
        page.keyboard.press("Enter")

    name("Speaker 1", 'Ada "A" Quill')
    expect(button(page, 'Name: Ada "A" Quill')).to_be_focused()
    page.once("dialog", lambda dialog: dialog.dismiss())
    name("Speaker 2", 'Ada "A" Quill')
    press(button(page, "Cancel"))
    expect(button(page, "Name: Speaker 2")).to_be_focused()
    assert speakers_in(pipeline, video_id) == ['Ada "A" Quill', "Speaker 2"]
    page.once("dialog", lambda dialog: dialog.accept())
    name("Speaker 2", 'Ada "A" Quill')
    expect(page.get_by_role("heading", name="1 speaker")).to_be_visible()

    page.reload()
    press(button(page, "Undo: the merge of Speaker 2"))

    expect(button(page, "Name: Speaker 2")).to_be_focused()
    assert speakers_in(pipeline, video_id) == ['Ada "A" Quill', "Speaker 2"]


def test_typing_over_a_name_keeps_its_comma(page, pipeline):
    page.goto(f"/?video={pipeline.spoken('We thank Smith, who left.')}")
    transcript = page.get_by_role("region", name="Transcript")
    transcript.get_by_text("Smith,").click()

    press(button(page, "Correct"))
    expect(page.get_by_label("What was said")).to_be_focused()
    page.keyboard.type("Smyth\n")

    expect(transcript).to_contain_text("We thank Smyth, who left.")


def test_the_player_and_the_command_cite_just_the_chosen_words(page, pipeline):
    video_id = pipeline.spoken("It rained. Then he left.")
    page.goto(f"/?video={video_id}")
    page.get_by_role("region", name="Transcript").get_by_text("he", exact=True).click()

    press(button(page, "Cite"))
    press(button(page, "Only my words"))

    expect(page.get_by_role("group", name="Citation").locator("mark")).to_have_text("… he …")
    assert pipeline.cli("cite", video_id, "1.5", "1.9", "--exact").stdout.startswith("“… he …”")
