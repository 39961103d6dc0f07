"""The parts of the CPU's engine that need no model."""

from functools import cache

import numpy as np
import pytest
from ctranslate2.specs.common_spec import LinearSpec
from ctranslate2.specs.model_spec import ModelSpec

from app.speech.whisper.alignment import cheapest_path
from app.speech.whisper.stored import StoredWeights


@pytest.mark.parametrize("quantization", ["float32", "float16", "int8", "int8_float16", "int16"])
def test_weights_are_read_however_ctranslate2_stored_them(tmp_path, quantization):
    weight = np.random.default_rng(0).normal(size=(6, 4)).astype(np.float32)
    spec = TwoLayers(weight)
    spec.validate()
    spec.optimize(quantization)
    spec.save(str(tmp_path))

    stored = StoredWeights(tmp_path / "model.bin")

    for name in ("first/weight", "same/weight"):
        assert stored.get(name) == pytest.approx(weight, abs=0.02)
        assert stored.get(name, np.array([[4, 1]])) == pytest.approx(weight[np.array([[4, 1]])], abs=0.02)


class TwoLayers(ModelSpec):
    name = "TwoLayers"

    def __init__(self, weight):
        super().__init__()
        self.first, self.same = LinearSpec(), LinearSpec()
        self.first.weight, self.same.weight = weight.copy(), weight.copy()


@pytest.mark.parametrize("shape", [(1, 5), (5, 1), (4, 9), (9, 4), (12, 40)])
def test_time_warping_finds_the_cheapest_of_all_paths(shape):
    costs = np.random.default_rng(shape).normal(size=shape)

    @cache
    def best(row, column):
        """The cost of getting there, and the column at which each row was entered."""
        ways = [best(row, column - 1)] if column else []
        for before in {column, max(0, column - 1)} if row else ():
            cost, starts = best(row - 1, before)
            ways.append((cost, (*starts, column)))
        cost, starts = min(ways, default=(0, (0,)))
        return cost + costs[row, column], starts

    assert cheapest_path(costs) == list(best(shape[0] - 1, shape[1] - 1)[1])
