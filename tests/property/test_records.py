"""Whatever happens to a video, in any order, its record keeps these promises."""

from datetime import timedelta

from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from app.catalog import state, transitions
from app.catalog.records import listing_of
from app.models.messages import Note
from app.runtime.delivery.admission import event
from tests.support import messages
from tests.support.messages import START

SOURCES = st.sampled_from(["a", "b", "c"])
TIMES = st.integers(-5, 5).map(lambda seconds: START + timedelta(seconds=seconds))  # Clocks disagree.


def listing(source_id):
    return listing_of(messages.video("one", f"{source_id}'s title", source_id=source_id))


class Life(RuleBasedStateMachine):
    """Beside the record it keeps a plain account: who lists the video, in order, and whether they show it."""

    def __init__(self):
        super().__init__()
        self.record = transitions.absent(messages.video("one").id, START)
        self.shown_by, self.banned, self.own_title = {}, False, None
        self.jobs, self.published = [], {}

    def apply(self, transition, *arguments, repeatable=True):
        before, after = self.record, transition(self.record, *arguments)
        assert not repeatable or transition(after, *arguments) == after
        assert (after.accepted_at, after.generation >= before.generation) == (before.accepted_at, True)
        if before.video and after.video:
            assert after.video.submission >= before.video.submission
            is_changed = (after.video, after.presence) != (before.video, before.presence)
            assert (after.video.updated_at > before.video.updated_at) == is_changed
        if before.finish and after.finish:
            assert (after.finish.revision > before.finish.revision) == (after.finish != before.finish)
            assert after.finish.first_finished_at == before.finish.first_finished_at
        self.record = after
        if after.video:
            self.jobs.append(after.video)

    def forget(self):
        self.shown_by, self.banned, self.own_title = {}, True, None

    @rule(source_id=SOURCES, now=TIMES)
    def a_source_lists_it(self, source_id, now):
        self.apply(transitions.add_listing, listing(source_id), now)
        if not self.banned:
            self.shown_by[source_id] = True

    @rule(language=st.sampled_from([None, "de", "fr"]), now=TIMES)
    def a_user_sends_it(self, language, now):
        before = self.record
        self.apply(transitions.submit, listing(None), {"forced_language": language} if language else {}, now)
        if not self.banned:
            self.shown_by[None] = True
            is_news = not before.video or language not in (None, before.video.forced_language)
            assert state.outcome(self.record) == (
                "done" if state.outcome(before) == "done" and not is_news else "pending"
            )

    @rule(title=st.sampled_from(["Mine", "Also mine"]), now=TIMES)
    def a_user_edits_it(self, title, now):
        before = state.outcome(self.record)
        self.apply(transitions.edit, {"title": title}, now)
        assert state.outcome(self.record) == before
        self.own_title = title if self.shown_by else None

    @rule(source_id=SOURCES, withdrawn=st.booleans(), now=TIMES)
    def a_source_withdraws_it_or_brings_it_back(self, source_id, withdrawn, now):
        self.apply(transitions.set_withdrawn, source_id, withdrawn, now)
        if source_id in self.shown_by:
            self.shown_by[source_id] = not withdrawn

    @rule(source_id=SOURCES, now=TIMES)
    def a_source_deletes_it(self, source_id, now):
        self.apply(transitions.unlist, source_id, now)
        if list(self.shown_by) == [source_id]:
            self.forget()
        self.shown_by.pop(source_id, None)

    @rule()
    def a_month_passes(self):
        self.apply(transitions.expire, START + timedelta(days=1))
        if self.shown_by and not any(self.shown_by.values()):
            self.forget()

    @rule()
    def an_admin_removes_it(self):
        self.apply(transitions.remove)
        self.forget()

    @rule(is_erased=st.booleans())
    def an_admin_lifts_the_ban(self, is_erased):
        if is_erased:
            self.apply(transitions.mark_erased)
        self.apply(transitions.lift_ban)
        self.banned = self.banned and not is_erased

    @rule(now=TIMES)
    def an_operator_redrives_it(self, now):
        self.apply(transitions.resubmit, now, repeatable=False)
        assert state.outcome(self.record) in (None, "pending")

    @precondition(lambda self: self.jobs)
    @rule(data=st.data(), version=st.integers(1, 3), fails=st.booleans())
    def any_job_ends_however_late(self, data, version, fails):
        video, before = data.draw(st.sampled_from(self.jobs[-6:])), self.record
        if fails:
            self.apply(transitions.fail, event(video, "fetch", "failed"))
        else:
            self.apply(transitions.finish, video, version, START)
        is_latest = before.video and (video.generation, video.submission) == (
            before.generation,
            before.video.submission,
        )
        if not is_latest or state.outcome(before) == "done":
            assert state.outcome(self.record) == state.outcome(before)
        elif fails or before.presence == "present":
            assert state.outcome(self.record) == ("failed" if fails else "done")

    @precondition(lambda self: self.record.finish and self.record.presence == "present")
    @rule()
    def it_is_published_again(self):
        self.apply(transitions.revise, self.record.finish.results_version)
        record = self.record
        content = (record.video.model_copy(update={"submission": record.finish.submission}), record.finish)
        assert self.published.setdefault((record.generation, record.finish.revision), content) == content

    @invariant()
    def it_is_there_while_anyone_shows_it(self):
        expected = "present" if any(self.shown_by.values()) else "withdrawn" if self.shown_by else "absent"
        assert self.record.presence == ("removed" if self.banned else expected)
        assert (self.record.withdrawn_at is not None) == (self.record.presence == "withdrawn")

    @invariant()
    def the_first_who_shows_it_describes_it_unless_a_user_has(self):
        for source_id in [source_id for source_id, is_shown in self.shown_by.items() if is_shown][:1]:
            assert self.record.video.source_id == source_id
            assert self.record.video.title == (self.own_title or f"{source_id}'s title")

    @invariant()
    def nothing_is_left_of_a_removed_video(self):
        if self.banned:
            assert (self.record.video, self.record.listings, self.record.finish) == (None, [], None)


TestLife = Life.TestCase
TestLife.settings = settings(max_examples=150, stateful_step_count=30)


@given(st.lists(TIMES, min_size=3, max_size=3), st.integers(0, 2))
def test_replacing_any_one_result_raises_the_version(times, replaced):
    """A verdict that was made twice, both times before the transcript, is such a case."""

    def version():
        made = messages.transcribed(messages.video("one"), "word")
        results = zip((made.media, made.verdict, made.transcript), times, strict=True)
        return state.results_version(*(one.model_copy(update={"work": messages.work(at)}) for one, at in results))

    before = version()
    times[replaced] += timedelta(milliseconds=1)

    assert version() > before


@given(st.lists(st.sampled_from(["withdraw", "reinstate", "delete", "expire", "relist"]), max_size=8))
def test_nothing_that_a_source_does_takes_a_video_with_a_users_note(steps):
    record = transitions.add_listing(transitions.absent(messages.video("one").id, START), listing("a"), START)
    record = transitions.annotate(record, lambda _: [Note(id="", start_ms=0, end_ms=1, text="", at=START)], START)
    is_gone = False
    for step in steps:
        record = {
            "withdraw": lambda one: transitions.set_withdrawn(one, "a", True, START),
            "reinstate": lambda one: transitions.set_withdrawn(one, "a", False, START),
            "delete": lambda one: transitions.unlist(one, "a", START),
            "expire": lambda one: transitions.expire(one, START + timedelta(days=99)),
            "relist": lambda one: transitions.add_listing(one, listing("a"), START),
        }[step](record)
        is_gone = is_gone if step == "expire" else step in ("withdraw", "delete")
        assert (record.presence, record.video.deleted_at_source, len(record.notes)) == ("present", is_gone, 1)
