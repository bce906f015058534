"""Packing rows changes the memory that they take, and nothing else."""

import numpy as np
import pytest

import agents
from agents.sampling.packed import PackedRecords

TYPES = [np.float64, np.int8, np.float32, np.int32]


def test_records_come_back_bit_for_bit():
    rng, store = np.random.default_rng(0), PackedRecords(TYPES)
    counts = rng.integers(1, 12, 200).astype(np.int32)
    choices = {"f": [0, 0, 0, 0, 1, -0.0, np.nan, np.inf, 1e-40, 0.3], "i": [0, 0, 0, 1, -1, 127]}
    columns = [rng.choice(choices[np.dtype(kind).kind], counts.sum()).astype(kind) for kind in TYPES]
    store.add([column[::-1] for column in columns], counts)
    view, places, kept = store.data, store.add(columns, counts), rng.random(200) < 0.5
    places = places[kept]
    store.compact(places, counts[kept])
    assert len(store.data) < len(view)
    other = PackedRecords(TYPES)
    other.restore(store.data.copy(), places, counts[kept])
    for found, column in zip(other.read(places, counts[kept]), columns, strict=True):
        assert found.tobytes() == column[kept.repeat(counts)].tobytes()
    for data, starts in [(store.data[:-1], places), (store.data[:9], places), (store.data, places + 1)]:
        with pytest.raises(ValueError, match="do not fit"):
            other.restore(data, starts, counts[kept])


@pytest.mark.parametrize("variant", ["linear", "pcfr+"])
def test_a_packed_table_learns_the_same(variant, monkeypatch, tmp_path):
    def make():
        options = {"min_visits": 5, "batch_size": 8, "hidden": (8,), "policy_steps": 2, "variant": variant}
        return agents.RETREAgent("poker(ranks=3,sizes=3,rounds=2,suits=2)", traversal="sampled", **options)

    plain = make().learn(12)
    monkeypatch.setattr("agents.retre.agent._OPEN_BYTES", 20_000)
    make().learn(7, checkpoint=tmp_path / "part")
    packed = agents.load_agent(tmp_path / "part").learn(5)
    assert (packed._table["first"] < 0).any()
    assert packed.table_bytes == plain.table_bytes
    rows, names = np.arange(plain.num_infosets), plain._table._move_types
    np.testing.assert_equal(packed._table.read(rows, *names), plain._table.read(rows, *names))
    np.testing.assert_equal(*(agents.tabulate(plain.game, one).state_dict() for one in (packed, plain)))
