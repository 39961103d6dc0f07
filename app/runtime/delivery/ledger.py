"""What is unfinished in one partition, and so what may be committed.

The committed offset is the lowest unfinished one. The commit's metadata records what is finished beyond it, what is
running, and the attempts so far. So the next owner repeats nothing that is finished, and knows which jobs were running
when a worker died. Resetting a group's offsets clears the metadata, as it should.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from pydantic import BaseModel, ValidationError

_MAX_METADATA_BYTES = 4000  # The broker's offset.metadata.max.bytes is 4,096.
# confluent-kafka reads the metadata as a C string, and would run on past its end without this.
_END = "\0"
Span = tuple[int, int]


@dataclass(slots=True)
class Entry:
    attempts: int = 0
    deaths: int = 0  # Workers that died while this job ran beside others.
    running: bool = False
    waiting_for: str = ""  # The cause of its last wait.
    size_bytes: int = 0


class CommitMetadata(BaseModel):
    """Offsets count from the committed one. Below `horizon`, whatever `open` leaves out is finished."""

    owner: str = ""
    horizon: int = 0
    open: list[Span] = []
    running: list[Span] = []
    tried: list[tuple[int, int, int]] = []
    finished: int = 0  # Records beyond the committed offset that are no longer lag.
    retrying: int = 0
    waiting_for: str = ""

    @classmethod
    def parse(cls, metadata: str) -> "CommitMetadata":
        try:
            return cls.model_validate_json(metadata.removesuffix(_END))
        except ValidationError:  # Empty, or another tool's.
            return cls()


class Ledger:
    def __init__(self, committed: int = 0, metadata: str = "") -> None:
        previous = CommitMetadata.parse(metadata)
        self.next = committed
        self.entries: dict[int, Entry] = {}  # In offset order, since that is the order of admission.
        self.held_bytes = 0
        self._horizon = committed + previous.horizon
        inherited = {committed + offset: Entry() for offset in _offsets(previous.open)}
        for offset, attempts, deaths in previous.tried:
            inherited[committed + offset] = Entry(attempts, deaths)
        for offset in _offsets(previous.running):
            inherited.setdefault(committed + offset, Entry()).deaths += 1
        # Highest first, so that the next one to be read comes off the end.
        self._inherited = sorted(inherited.items(), reverse=True)

    def admit(self, offset: int, size_bytes: int = 0) -> Entry | None:
        """The entry for a job to run, or None for a record that is finished. Offsets must rise, and may leave gaps."""
        assert offset >= self.next
        self.next = offset + 1
        while self._inherited and self._inherited[-1][0] < offset:  # Compacted away since.
            self._inherited.pop()
        if self._inherited and self._inherited[-1][0] == offset:
            entry = self._inherited.pop()[1]
        elif offset < self._horizon:
            return None
        else:
            entry = Entry()
        entry.size_bytes = size_bytes
        self.held_bytes += size_bytes
        self.entries[offset] = entry
        return entry

    def finish(self, offset: int) -> None:
        """Only once the broker has the job's results or its dead letter."""
        self.held_bytes -= self.entries.pop(offset).size_bytes

    def commit(self, owner: str, *, handing_back: bool = False) -> tuple[int, str]:
        """The offset and metadata to commit. A job that is handed back is not blamed if this worker then dies."""
        known = self.entries | dict(reversed(self._inherited))
        read_to = max(self.next, self._horizon)
        lowest_unfinished = next(iter(known), read_to)
        base = min(lowest_unfinished, read_to)
        unfinished = [offset - base for offset in known if offset < read_to]
        opened = _spans(unfinished)
        running: list[Span] = []
        if not handing_back:
            running = _spans(offset - base for offset, entry in known.items() if entry.running)
        tried = []
        for offset, entry in known.items():
            if entry.attempts or entry.deaths:
                tried.append((offset - base, entry.attempts, entry.deaths))
        waiting = [entry.waiting_for for entry in known.values() if entry.waiting_for]
        most = 256
        while True:  # Metadata that is cut short only makes the next owner repeat finished work.
            metadata = CommitMetadata(
                owner=owner,
                horizon=opened[most][0] if len(opened) > most else read_to - base,
                open=opened[:most],
                running=running[:most],
                tried=tried[:most],
                finished=read_to - base - len(unfinished),
                retrying=len(waiting),
                waiting_for=waiting[0] if waiting else "",
            )
            text = metadata.model_dump_json(exclude_defaults=True)
            if len(text) <= _MAX_METADATA_BYTES:
                return base, text + _END
            most //= 2


def _spans(offsets: Iterable[int]) -> list[Span]:
    spans: list[Span] = []
    for offset in offsets:
        if spans and spans[-1][1] == offset:
            spans[-1] = (spans[-1][0], offset + 1)
        else:
            spans.append((offset, offset + 1))
    return spans


def _offsets(spans: Iterable[Span]) -> Iterable[int]:
    return (offset for start, end in spans for offset in range(start, end))
