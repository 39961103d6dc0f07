"""How much of what was said search finds, in transcripts that recognisers made of real calls.

python -m benchmarks.found CALLS

CALLS has transcripts as `*.json.gz`, and a `queries.tsv` of `file`, `kind`, `query` and `said_at_s`: the seconds at
which a reference has the query. Each transcript is supplied with an upload, and each query is asked of its own call.
"""

import csv
import gzip
import sys
from collections import defaultdict
from pathlib import Path

from app.text.transcripts.reading import read_words
from tests.support.pipeline import Pipeline
from tests.support.servers import running_servers
from tests.support.transcripts import still

WITHIN_S = 4
MOST_COUNTED = 5


def near(times, others):
    """How many of `times` have one of `others` beside them, and how many there are, both scaled to at most five."""
    weight = min(MOST_COUNTED, len(times))
    close = sum(any(abs(time - other) <= WITHIN_S for other in others) for time in times)
    return (weight * close / len(times) if times else 0), weight


def share(pairs):
    return sum(part for part, _ in pairs) / sum(whole for _, whole in pairs)


def main(folder):
    with (folder / "queries.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    with running_servers() as servers, Pipeline(servers, transcribe={"model": "tiny"}) as pipeline:
        pipeline.start("fetch", "detect-language", "enrich", "index", "api")
        calls = {}
        for name in sorted({row["file"] for row in rows}):
            transcript = gzip.decompress((folder / name).read_bytes())
            seconds = read_words(transcript)[-1].end_ms // 1000
            calls[name] = pipeline.upload(still(seconds), transcript=transcript, title="-")
        assert all(pipeline.finished(video_id)["state"] == "done" for video_id in calls.values())
        recalled, right = defaultdict(list), defaultdict(list)
        for row in rows:
            places = [float(second) for second in row["said_at_s"].split()]
            asked = {row["kind"]: f'"{row["query"]}"'}
            if row["kind"] == "name":
                asked["name, by sound"] = f'sounds:"{row["query"]}"'
            for kind, query in asked.items():
                is_a_hit = calls[row["file"]] in pipeline.found(query)
                moments = pipeline.get(f"/v1/videos/{calls[row['file']]}/moments", q=query)["moments"]
                assert is_a_hit == bool(moments), query
                starts = [moment["start_s"] for moment in moments]
                recalled[kind].append(near(places, starts))
                right[kind].append(near(starts, places))
    for kind in sorted(recalled):
        print(
            f"{kind}: {len(recalled[kind])} queries, recall {share(recalled[kind]):.1%}, precision {share(right[kind]):.1%}"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
