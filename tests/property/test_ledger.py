from hypothesis import given
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from app.runtime.delivery.ledger import CommitMetadata, Ledger


class OnePartition(RuleBasedStateMachine):
    """A log with gaps, read by a succession of owners who finish jobs in any order and die at any time."""

    def __init__(self):
        super().__init__()
        self.log, self.finished, self.attempts = [], set(), {}
        self.committed, self.finished_at_commit, self.attempts_at_commit = (0, ""), set(), {}
        self.ledger = Ledger()

    @rule(gaps=st.lists(st.integers(1, 3), min_size=1, max_size=6))
    def append(self, gaps):
        for gap in gaps:
            self.log.append((self.log[-1] if self.log else -1) + gap)

    @rule(count=st.integers(1, 6))
    def admit(self, count):
        for offset in [offset for offset in self.log if offset >= self.ledger.next][:count]:
            entry = self.ledger.admit(offset)
            assert (entry is None) == (offset in self.finished)
            assert entry is None or entry.attempts == self.attempts.get(offset, 0)

    @precondition(lambda self: self.ledger.entries)
    @rule(data=st.data(), succeeds=st.booleans())
    def work(self, data, succeeds):
        offset = data.draw(st.sampled_from(list(self.ledger.entries)))
        if succeeds:
            self.ledger.finish(offset)
            self.finished.add(offset)
        else:
            self.ledger.entries[offset].running = True
            self.attempts[offset] = self.ledger.entries[offset].attempts = self.attempts.get(offset, 0) + 1

    @precondition(lambda self: len(self.log) > 1)
    @rule(data=st.data())
    def compact(self, data):
        self.log.remove(data.draw(st.sampled_from(self.log[:-1])))

    @rule()
    def commit(self):
        before, self.committed = self.committed[0], self.ledger.commit("owner")
        self.finished_at_commit, self.attempts_at_commit = set(self.finished), dict(self.attempts)
        assert self.committed[0] >= before
        if self.log and self.ledger.next > self.log[-1] and not self.ledger.entries:
            assert self.committed[0] == self.log[-1] + 1

    @rule()
    def die(self):
        self.ledger = Ledger(*self.committed)
        self.finished, self.attempts = set(self.finished_at_commit), dict(self.attempts_at_commit)

    @invariant()
    def never_commits_past_unfinished_work(self):
        offset, _ = self.ledger.commit("owner")
        assert all(earlier in self.finished for earlier in self.log if earlier < offset)


TestOnePartition = OnePartition.TestCase


@given(st.integers(0, 2**50), st.integers(2, 900), st.integers(1, 5000), st.booleans())
def test_commit_metadata_always_fits_the_broker_and_never_hides_unfinished_work(start, stride, count, tried):
    ledger, unfinished = Ledger(start), [start + n * stride for n in range(count)]
    for offset in unfinished:
        entry = ledger.admit(offset)
        entry.running, entry.attempts, entry.waiting_for = True, tried, "a_rather_long_cause"
    offset, metadata = ledger.commit("12345678")
    successor = Ledger(offset, metadata)

    assert len(metadata.encode()) <= 4096
    assert all(successor.admit(offset) is not None for offset in unfinished)


def test_only_a_job_that_was_running_and_not_handed_back_is_blamed_for_a_death():
    ledger = Ledger()
    ledger.admit(0).running = True
    ledger.admit(1)

    def deaths(**how):
        successor = Ledger(*ledger.commit("owner", **how))
        return [successor.admit(offset).deaths for offset in (0, 1)]

    assert (deaths(), deaths(handing_back=True)) == ([1, 0], [0, 0])
    assert CommitMetadata.parse("set by another tool") == CommitMetadata()
