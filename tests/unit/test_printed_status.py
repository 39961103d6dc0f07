import pytest

from app.cli.videos import print_video

DONE = {"id": "a", "title": "Talk", "state": "done"} | dict.fromkeys(
    ("stage", "reason", "live", "language", "duration_s", "partial", "doubtful", "untranscribed", "estimated_times")
)


@pytest.mark.parametrize(
    ("is_deleted", "lines"),
    [
        (False, ["a  done  Talk"]),
        (
            True,
            [
                "a  done, deleted at source  Talk",
                "  Its publisher deleted it. It stays because it was kept or annotated here.",
            ],
        ),
    ],
)
def test_a_status_says_when_the_publisher_has_deleted_the_video(capsys, is_deleted, lines):
    print_video(DONE | {"deleted_at_source": is_deleted, "has_recording": True, "metadata": {}})

    assert capsys.readouterr().out.splitlines() == lines
