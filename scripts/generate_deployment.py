"""Writes what the chart and the Compose file must know of the stages. `make models` runs it."""

import json
from pathlib import Path

from app.settings import Settings
from app.topology import STAGES

ROOT = Path(__file__).parent.parent
_NOTICE = "# Generated from app/topology.py by `make models`."
_COMPOSE = ROOT / "gpu-images" / "compose.yaml"


def generate() -> dict[Path, str]:
    inputs = [f"  {name}: {json.dumps([topic.name for topic in stage.reads])}" for name, stage in STAGES.items()]
    chart = [_NOTICE, f"settings: {json.dumps(list(Settings.model_fields))}", "inputs:", *inputs]
    written_by_hand = _COMPOSE.read_text().partition(f"  {_NOTICE}")[0]
    services = [f"  {_NOTICE}", *(f"  {name}: {{<<: *ours, command: [run, {name}]}}" for name in STAGES)]
    return {
        ROOT / "helm" / "files" / "topology.yaml": "\n".join(chart) + "\n",
        _COMPOSE: written_by_hand + "\n".join(services) + "\n",
    }


if __name__ == "__main__":
    for path, text in generate().items():
        path.write_text(text)
