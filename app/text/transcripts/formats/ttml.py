"""TTML, and the DFXP that came before it. ttconv works out the times: pysubs2 reads no frames, ticks or `dur`."""

import logging
import re
from collections.abc import Iterator
from fractions import Fraction
from typing import Any
from xml.etree import ElementTree

from ttconv import model
from ttconv.imsc import attributes, reader

from app.models.text import one_line
from app.text.transcripts.captions import Block, marked_up, timed_block, unusable, with_speakers

_NAMESPACE = "http://www.w3.org/ns/ttml"
_OLD_NAMESPACE = re.compile(r"http://www\.w3\.org/200[46]/\d\d/ttaf1")
_RUBY, _AGENT = f"{{{_NAMESPACE}#styling}}ruby", f"{{{_NAMESPACE}#metadata}}agent"
_ID = "{http://www.w3.org/XML/1998/namespace}id"
_READINGS = ("text", "textContainer", "delimiter")
_NAMED = re.compile("\0(.*?)\0")
_Run = tuple[Fraction, Fraction | None, str]  # Its start and end in seconds, and its text.

logging.getLogger("ttconv").setLevel(logging.CRITICAL + 1)  # It would log each odd style of a user's file.


def read_blocks(text: str) -> list[Block]:
    root = _parsed(text)
    try:
        _check_times(root)
        _drop_readings(root)
        _name_speakers(root)
        body = reader.to_model(ElementTree.ElementTree(root)).get_body()
        paragraphs = list(_paragraphs(body, Fraction(0), None)) if body else []
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError):
        raise unusable(None, "Its TTML is not valid.") from None
    return with_speakers([_block(runs) for runs in paragraphs if any(_NAMED.sub("", run[2]).strip() for run in runs)])


def _parsed(text: str) -> ElementTree.Element:
    if "<!ENTITY" in text:
        raise unusable(text.count("\n", 0, text.index("<!ENTITY")) + 1, "TTML may not define entities.")
    markup = text.lstrip()
    try:
        root = ElementTree.fromstring(_OLD_NAMESPACE.sub(_NAMESPACE, markup))
    except ElementTree.ParseError as error:
        line = error.position[0] + text.count("\n", 0, len(text) - len(markup))
        raise unusable(line, f"this is not valid XML: {str(error).partition(':')[0]}.") from None
    if root.tag != f"{{{_NAMESPACE}}}tt":
        raise unusable(1, f'this is XML, but not TTML, which starts with <tt xmlns="{_NAMESPACE}">.')
    return root


def _check_times(root: ElementTree.Element) -> None:
    """ttconv takes a time that it cannot read for 0."""
    context = attributes.TemporalAttributeParsingContext()
    for element in root.iter():
        for kind in (attributes.BeginAttribute, attributes.EndAttribute, attributes.DurAttribute):
            if kind.qn in element.attrib and kind.extract(context, element) is None:
                given = one_line(element.attrib[kind.qn], 40)
                raise unusable(None, f'{kind.qn}="{given}" is not a time, as 00:00:01.500 and 1.5s are.')


def _drop_readings(root: ElementTree.Element) -> None:
    """A ruby's reading is not said twice. A span may be one through its style."""
    styles = {style.get(_ID) for style in root.iterfind(".//{*}style") if style.get(_RUBY) in _READINGS}
    for span in root.findall(".//{*}span"):
        if span.attrib.pop(_RUBY, None) in _READINGS or styles.intersection(span.get("style", "").split()):
            span.text, span[:] = None, []


def _name_speakers(root: ElementTree.Element) -> None:
    """In the text, since ttconv keeps no metadata."""
    names = {agent.get(_ID): agent.findtext("{*}name", "").strip() for agent in root.iter(_AGENT)}
    for parent in root.iter():
        for child in parent if _AGENT in parent.attrib else ():
            child.attrib.setdefault(_AGENT, parent.attrib[_AGENT])
    for paragraph in root.iterfind(".//{*}p"):
        agents = {element.get(_AGENT) for element in paragraph.iter()} - {None}
        if len(agents) == 1:
            agent = agents.pop()
            paragraph.text = f"\0{one_line(names.get(agent) or agent or '')}\0{paragraph.text or ''}"


def _times(element: Any, start_s: Fraction, end_s: Fraction | None) -> tuple[Fraction, Fraction | None]:
    """An element's own are counted from its parent's start."""
    own_end_s = end_s if element.get_end() is None else start_s + element.get_end()
    return start_s + (element.get_begin() or 0), own_end_s


def _paragraphs(element: Any, start_s: Fraction, end_s: Fraction | None) -> Iterator[list[_Run]]:
    if isinstance(element, model.P):
        yield list(_runs(element, start_s, end_s))
    else:
        for child in element:
            yield from _paragraphs(child, *_times(element, start_s, end_s))


def _runs(element: Any, start_s: Fraction, end_s: Fraction | None) -> Iterator[_Run]:
    if isinstance(element, model.Text):
        is_verbatim = element.parent().get_space() == model.WhiteSpaceHandling.PRESERVE
        yield start_s, end_s, element.get_text() if is_verbatim else re.sub(r"\s+", " ", element.get_text())
    elif isinstance(element, model.Br):
        yield start_s, end_s, "\n"
    else:
        for child in element:
            yield from _runs(child, *_times(element, start_s, end_s))


def _block(runs: list[_Run]) -> tuple[Block, str]:
    named = _NAMED.match(runs[0][2])
    runs = [(start_s, end_s, _NAMED.sub("", text)) for start_s, end_s, text in runs]
    said = [run for run in runs if run[2].strip()]
    ends_s = [end_s for _, end_s, _ in said if end_s is not None]
    if not ends_s:
        raise unusable(None, f"{one_line(said[0][2], 40)!r} has no times. Its <p> needs `begin`, and `end` or `dur`.")
    markup = marked_up((round(start_s * 1000), text) for start_s, _, text in runs).strip()
    start_ms, end_ms = round(min(run[0] for run in said) * 1000), round(max(ends_s) * 1000)
    return timed_block(start_ms, end_ms, None, markup), named[1] if named else ""
