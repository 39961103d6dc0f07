import pytest

from app.errors import UserError
from app.text.source_lists import read_source_list

ONE, TWO = "UC" + "a" * 22, "UC" + "b-_" * 7 + "c"
CHANNELS = [f"https://www.youtube.com/channel/{channel}" for channel in (ONE, TWO)]
FEEDS = ["https://a.example/feed?x=1&copy=2", "https://b.example/rss"]


def read(text, encoding="utf-8"):
    return read_source_list(text.encode(encoding), "list")


@pytest.mark.parametrize("separator", [",", ";", "\t", "|"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_takeout_is_read_in_any_language_and_dialect(separator, encoding):
    rows = [
        ["Mes abonnements"],
        [],
        ["ID des chaînes", "URL", "Titres"],
        [ONE, CHANNELS[0], "Été"],
        ["", "", ""],
        [TWO, CHANNELS[1], '"B, c"'],
    ]

    found = read("\r\n".join(separator.join(row) for row in rows), encoding)

    assert found.addresses == CHANNELS
    assert [number for number, _ in found.passed_over] == [1, 3]


@pytest.mark.parametrize(
    "text",
    [
        f"# Mine\n\n  {FEEDS[0]}  \n{FEEDS[1]}\n{FEEDS[1]}",
        f"Feed;Note\n{FEEDS[0]};Daily news\n{FEEDS[1]};",
        f'name,url\n"A, the first","{FEEDS[0]}"\nB,{FEEDS[1]}',
        f"{FEEDS[0]},{FEEDS[1]}",
        f"<opml><body><outline text='R&D'><outline xmlUrl='{FEEDS[0]}' htmlUrl='https://no.example'/></outline>"
        f'<!-- <outline xmlUrl="https://old.example"/> --><outline XMLURL="{FEEDS[1]}"/></body></opml>',
        f'<opml version="2.0"><outline xmlUrl="{FEEDS[0].replace("&", "&amp;")}"/><outline xmlUrl="{FEEDS[1]}"/></opml>',
    ],
)
def test_lists_and_opml_give_their_addresses(text):
    assert read(text).addresses == FEEDS


def test_a_comma_inside_an_address_stays():
    addresses = ["https://a.example/rss/0,12,3.xml", "https://b.example/rss"]

    assert read("\n".join(addresses)).addresses == addresses


@pytest.mark.parametrize(
    ("text", "encoding", "words"), [(f"{FEEDS[0]}é", "cp1252", "not UTF-8"), ("Nothing here", "utf-8", "no addresses")]
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(text, encoding, words):
    with pytest.raises(UserError, match=words):
        read(text, encoding)
