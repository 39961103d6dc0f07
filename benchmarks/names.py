"""Whether real names are found once a model has heard them.

python -m benchmarks.names CLIPS [MODEL]

CLIPS has a WAV for each name, called by that name, as scripts/make_name_clips.py makes them. Each is uploaded with a
title that says nothing, with its own name in the title, and with another clip's name there.
"""

import sys
from pathlib import Path

from tests.support.pipeline import Pipeline
from tests.support.servers import running_servers


def upload_all(pipeline, clips, titles, **fields):
    """Some bytes more at the end make each round's files new videos."""
    ending = bytes(2 * pipeline.get("/v1/search")["total"])
    ids = [
        pipeline.upload(clip.read_bytes() + ending, "clip.wav", title=title, **fields)
        for clip, title in zip(clips, titles, strict=True)
    ]
    assert all(pipeline.finished(video_id, 1800)["state"] == "done" for video_id in ids)
    return ids


def finds(pipeline, query, video_id):
    return bool(pipeline.get(f"/v1/videos/{video_id}/moments", q=query)["moments"]) and video_id in pipeline.found(
        query, collapse=False
    )


def report(pipeline, label, field, names, ids):
    found = [name for name, video_id in zip(names, ids, strict=True) if finds(pipeline, f'{field}:"{name}"', video_id)]
    fewer = found if 2 * len(found) < len(names) else sorted(set(names) - set(found))
    print(
        f"{label}: {len(found)} of {len(names)}, {len(found) / len(names):.1%}. {'Found' if fewer is found else 'Missed'}: {', '.join(fewer)}",
        flush=True,
    )


def heard_s(pipeline):
    return pipeline.metric("transcribe", "saidwhen_transcribed_audio_seconds_total")


def main(folder, model="small"):
    clips = sorted(folder.glob("*.wav"))
    names = [clip.stem for clip in clips]
    others = [*names[7:], *names[:7]]
    with running_servers() as servers, Pipeline(servers, transcribe={"model": model, "workers": 2}) as pipeline:
        pipeline.start("fetch", "detect-language", "transcribe", "enrich", "index", "api")
        ids = upload_all(pipeline, clips, ["-"] * len(clips), language="en")
        once_s = heard_s(pipeline)
        report(pipeline, "No name in the title, said:", "said", names, ids)
        report(pipeline, "No name in the title, sounds:", "sounds", names, ids)
        wrong = sum(
            pipeline.get("/v1/search", q=f'sounds:"{name}"')["total"] - finds(pipeline, f'sounds:"{name}"', video_id)
            for name, video_id in zip(names, ids, strict=True)
        )
        print(f"  It also found {wrong / len(names):.2f} of the other clips for each name")
        ids = upload_all(pipeline, clips, [f"News of {name}" for name in names], language="en")
        report(
            pipeline,
            f"Re-uploads with the name in the title ({heard_s(pipeline) - once_s:.0f} s heard), said:",
            "said",
            names,
            ids,
        )
        for label, titled in (("The name in the title", names), ("Another name in the title, not said", others)):
            before_s = heard_s(pipeline)
            ids = upload_all(
                pipeline, clips, [f"News of {name}" for name in titled], language="en", force_transcription=True
            )
            report(
                pipeline,
                f"{label} ({(heard_s(pipeline) - before_s) / once_s:.2f} times the audio heard), said:",
                "said",
                titled,
                ids,
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
