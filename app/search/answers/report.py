"""Quotes and their chart as one page that needs no other file, and prints well."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import groupby

from jinja2 import Environment, Template

from app.models.clock import timestamp
from app.search.answers.notes import SavedMoment
from app.search.answers.passages import Passage

_STYLE = files(__package__).joinpath("report.css").read_text(encoding="utf-8")
_STYLE_HASH = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()
CONTENT_POLICY = f"default-src 'none'; style-src 'sha256-{_STYLE_HASH}'; base-uri 'none'; frame-ancestors 'none'"


@dataclass(frozen=True)
class Chart:
    caption: str
    bars: Sequence[tuple[str, int]]
    is_over_time: bool


@dataclass(frozen=True)
class Report:
    title: str
    about: str
    chart: Chart
    quotes: Sequence[Passage | SavedMoment]
    caveats: Sequence[str]

    def html(self) -> str:
        """The videos are in the order of their first quotes."""
        order = list(dict.fromkeys(quote.video_id for quote in self.quotes))
        in_order = sorted(self.quotes, key=lambda quote: (order.index(quote.video_id), quote.start_s))
        videos = [list(own) for _, own in groupby(in_order, lambda quote: quote.video_id)]
        most = max((count for _, count in self.chart.bars), default=0) or 1
        return _template().render(report=self, videos=videos, most=most, style=_STYLE, timestamp=timestamp)


@cache
def _template() -> Template:
    text = files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    return Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True).from_string(text)
