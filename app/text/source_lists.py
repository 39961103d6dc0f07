"""Reads lists of sources as people save them: OPML, a YouTube Takeout CSV in any language, or addresses."""

import html
import json
import re
from dataclasses import dataclass, field

from app.errors import UserError

MAX_LIST_BYTES = 20_000_000
_OPML = re.compile(r"<opml[\s>]", re.IGNORECASE)
_FEED_ATTRIBUTE = re.compile(r"""\sxmlurl\s*=\s*(?:"([^"]*)"|'([^']*)')""", re.IGNORECASE)
_CHANNEL_ID = re.compile(r"(?<![\w/=-])UC[\w-]{22}(?![\w-])", re.ASCII)
_SCHEME = r"(?:https?|wss?|feed|itpc|pcast|podcast)://"
_ADDRESS = re.compile(
    rf'["“<]({_SCHEME}[^\s"“”<>]+)\s*["”>]|({_SCHEME}(?:(?![,;|]{_SCHEME})[^\s"“”<>])+)', re.IGNORECASE
)
_BARE_ADDRESS = re.compile(r"@[\w.-]+|(?:[a-z0-9-]+\.)+[a-z]{2,}(?::\d+)?(?:/\S*)?", re.IGNORECASE)
_SEPARATORS = ",;|"
_PADDING = f'{_SEPARATORS}"\t '


@dataclass
class SourceList:
    addresses: list[str] = field(default_factory=list)
    passed_over: list[tuple[int, str]] = field(default_factory=list)  # Lines with no address, such as headings.


def is_opml(start: bytes) -> bool:
    return bool(_OPML.search(_text_of(start)))


def _text_of(data: bytes) -> str:
    """Only the addresses matter, so a title may be in any encoding."""
    return data.decode(json.detect_encoding(data), errors="replace")


def read_source_list(data: bytes, name: str) -> SourceList:
    text = _text_of(data)
    if "\0" in text:
        raise UserError(f"{name} is not UTF-8 text. Save it as OPML, CSV or plain text, in UTF-8.")
    found = _from_opml(text) if _OPML.search(text) else _from_lines(text)
    if not found.addresses:
        raise UserError(f"{name} has no addresses or YouTube channel IDs in it.")
    if broken := [address for address in found.addresses if "\ufffd" in address]:
        raise UserError(f"{name} is not UTF-8 text, so the address {broken[0]} cannot be read. Save it in UTF-8.")
    return SourceList(list(dict.fromkeys(found.addresses)), found.passed_over)


def _from_opml(text: str) -> SourceList:
    """By pattern, because many exports have bare ampersands that an XML parser refuses."""
    uncommented = re.sub(r"<!--.*?(?:-->|\Z)", "", text, flags=re.DOTALL)
    values = (double or single for double, single in _FEED_ATTRIBUTE.findall(uncommented))
    # html.unescape would also turn a bare &copy=1 into a symbol.
    addresses = (re.sub(r"&#?\w+;", lambda entity: html.unescape(entity[0]), value).strip() for value in values)
    return SourceList([address for address in addresses if address])


def _from_lines(text: str) -> SourceList:
    found = SourceList()
    lines = [(number, line.strip()) for number, line in enumerate(text.splitlines(), 1)]
    lines = [(number, line) for number, line in lines if line.strip(_PADDING) and not line.startswith("#")]
    separators = _table_separators([line for _, line in lines])
    for number, line in lines:
        unpadded = line.strip(_PADDING)
        if channel := _CHANNEL_ID.search(line):
            found.addresses.append(f"https://www.youtube.com/channel/{channel[0]}")
        elif matches := _ADDRESS.findall(line):
            found.addresses += [quoted or _cell(bare, separators) for quoted, bare in matches]
        elif _BARE_ADDRESS.fullmatch(unpadded):
            found.addresses.append(unpadded)
        else:
            found.passed_over.append((number, line))
    return found


def _table_separators(lines: list[str]) -> list[str]:
    """A separator may also stand inside an address, so it counts as one only in a table, where every row has it."""
    rows = [line for line in lines if "://" in line]
    has_headings = len(rows) < len(lines)
    if len(rows) <= 1 and not has_headings:
        return []
    return [mark for mark in _SEPARATORS if all(mark in row for row in rows)]


def _cell(text: str, separators: list[str]) -> str:
    for mark in separators:
        text = text.partition(mark)[0]
    return text.rstrip(_SEPARATORS)
