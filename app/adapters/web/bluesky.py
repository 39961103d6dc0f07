"""Bluesky's public API, which alone knows an author's labels and a video's playlist."""

import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlencode

from app.adapters.web.client import Web

POSTS = "app.bsky.feed.post"
POSTS_A_CALL = 25
POST_URL = re.compile(r"https://bsky\.app/profile/(did:[\w:.%-]+)/post/([\w.~:-]+)")


def post_url(did: str, key: str) -> str:
    return f"https://bsky.app/profile/{did}/post/{key}"


def post_uri(did: str, key: str) -> str:
    return f"at://{did}/{POSTS}/{key}"


async def posts(web: Web, api_url: str, uris: Sequence[str]) -> dict[str, Any]:
    """By URI, those that Bluesky shows."""
    query = urlencode({"uris": uris}, doseq=True)
    reply = await web.json(f"{api_url}/xrpc/app.bsky.feed.getPosts?{query}")
    return {post["uri"]: post for post in reply["posts"]}


def is_opted_out(post: Any) -> bool:
    labels = (*post.get("labels", ()), *post["author"].get("labels", ()))
    return any(label.get("val") == "!no-unauthenticated" and not label.get("neg") for label in labels)
