import socket

import pytest

from tests.support.pipeline import Pipeline

KEYS = {role: f"{role}-0123456789abcdef" for role in ("read", "write", "admin", "spare")}


@pytest.fixture(scope="module")
def locked(servers):
    keys = {"read_keys": f"{KEYS['read']},{KEYS['spare']}", "write_keys": KEYS["write"], "admin_keys": KEYS["admin"]}
    with Pipeline(servers, api=keys | {"requests_per_minute": 30}) as own:
        yield own.start("api")


def status(pipeline, method, path, role=None, **options):
    headers = {"Authorization": f"Bearer {KEYS.get(role, role)}"} if role else {}
    return pipeline.http.request(method, path, headers=headers, **options).status_code


@pytest.mark.parametrize(
    ("method", "path", "least", "answer"),
    [
        ("GET", "/v1/search", "read", 200),
        ("GET", "/metrics", "read", 200),
        ("GET", "/registry/subjects", "read", 200),
        ("POST", "/v1/videos", "write", 400),
        ("DELETE", "/v1/sources/none", "write", 404),
        ("DELETE", "/v1/videos/none", "admin", 404),
        ("GET", "/v1/videos/none/media?original=true", "write", 404),
        ("PATCH", "/v1/videos/none", "write", 400),
        ("DELETE", "/v1/videos/none/corrections/none", "write", 404),
        ("DELETE", "/v1/videos/none/tracks/notes/none", "write", 404),
        ("DELETE", "/v1/videos/none/transcript", "admin", 404),
        ("DELETE", "/v1/removals/none", "admin", 404),
        ("GET", "/v1/operations", "admin", 200),
        ("GET", "/v1/backup/topics", "admin", 200),
        ("PUT", "/v1/coverage", "admin", 400),
        ("POST", "/v1/replays", "admin", 400),
        ("GET", "/v1/dead-letters", "admin", 200),
    ],
)
def test_each_call_needs_its_role(locked, method, path, least, answer):
    roles = ["read", "write", "admin"]

    assert status(locked, method, path) == status(locked, method, path, "wrong") == 401
    assert [status(locked, method, path, role) for role in roles] == [
        403 if n < roles.index(least) else answer for n in range(3)
    ]


def test_the_page_and_probes_need_no_key_and_other_clients_can_send_one(locked):
    assert [status(locked, "GET", path) for path in ("/", "/docs", "/page/main.js", "/healthz")] == [200] * 4
    assert locked.http.get("/registry/subjects", auth=("anyone", KEYS["read"])).status_code == 200
    assert "Set SAIDWHEN_API_KEY" in locked.cli("search", "x", check=False).stderr
    assert "That API key is wrong" in locked.cli("search", "x", check=False, SAIDWHEN_API_KEY="mistyped").stderr
    assert "0 videos" in locked.cli("search", "x", SAIDWHEN_API_KEY=KEYS["read"]).stdout


def test_each_key_has_its_own_rate_limit(locked):
    answers = [locked.http.get("/v1/videos/none", headers={"X-API-Key": KEYS["spare"]}) for _ in range(45)]

    assert {answer.status_code for answer in answers[:29]} == {404}
    assert int(next(answer for answer in answers if answer.status_code == 429).headers["Retry-After"]) >= 1
    assert status(locked, "GET", "/v1/videos/none", "admin") == 404


@pytest.mark.parametrize(
    ("method", "headers", "is_refused"),
    [
        ("POST", {"Origin": "https://other.example"}, True),
        ("POST", {"Origin": "null"}, True),
        ("POST", {"Origin": "http://127.0.0.1:1"}, True),
        ("GET", {"Host": "rebound.example"}, True),
        ("GET", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"}, True),
        ("GET", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, False),
        ("POST", {"Host": "localhost:8000", "Origin": "http://localhost:8000"}, False),
    ],
)
def test_another_website_cannot_drive_a_keyless_api(pipeline, method, headers, is_refused):
    path = "/v1/search" if method == "GET" else "/v1/videos"

    assert (pipeline.http.request(method, path, headers=headers).status_code == 403) == is_refused


@pytest.mark.parametrize("header", ["X-Forwarded-For", "Forwarded", "X-Real-IP", "Via", "CF-Connecting-IP"])
def test_a_keyless_api_refuses_what_a_proxy_forwards_and_one_with_keys_takes_it(pipeline, locked, header):
    refused = pipeline.http.get("/v1/search", headers={header: "203.0.113.7"})
    with_key = {header: "203.0.113.7", "Authorization": f"Bearer {KEYS['admin']}"}

    assert (refused.status_code, "api.admin_keys" in refused.text) == (403, True)
    assert locked.http.get("/v1/search", headers=with_key).status_code == 200


def test_a_keyless_api_refuses_what_nginx_sends_by_default(pipeline):
    with socket.create_connection(("127.0.0.1", pipeline.settings.api.port)) as connection:
        connection.sendall(b"GET /v1/search HTTP/1.0\r\nHost: 127.0.0.1:8000\r\nConnection: close\r\n\r\n")
        assert connection.recv(12).endswith(b" 403")


@pytest.mark.parametrize("path", ["/v1/search", "/v1/alerts", "/v1/notes/export", "/v1/videos/none"])
def test_no_answer_is_kept_by_the_browser(pipeline, path):
    assert pipeline.http.get(path).headers.get("Cache-Control") == "no-store"
