"""The drill's worked values, for Device G at 4096^3."""

from dataclasses import replace

import pytest

from tests.support.kernels import rows
from tilescope.kernels.choices.choice import choose
from tilescope.kernels.model.devices import DEVICES
from tilescope.kernels.model.drill import Question, givens, questions
from tilescope.kernels.model.occupancy import occupancy
from tilescope.kernels.model.roofline import NAIVE, Roofline, Tile, square
from tilescope.kernels.refusal import Refusal
from tilescope.kernels.shape import Shape, cube
from tilescope.kernels.trace.scale import count

G = Roofline(DEVICES["g"], cube(4096))


def test_work_and_ridge():
    assert round(G.shape.flop / 1e9, 1) == 137.4
    assert G.ridge == 20


def test_the_naive_kernel():
    assert (G.shape.flop // 4096**2, G.traffic(NAIVE) // 4096**2) == (8192, 32768)
    assert G.intensity(NAIVE) == replace(G, shape=Shape(3, 500, 71)).intensity(NAIVE) == 0.25
    assert G.ridge_shortfall(NAIVE) == 80
    assert (round(G.traffic(NAIVE) / 1e9, 1), round(G.data_bytes / 1e6, 1)) == (549.8, 201.3)
    assert round(G.amplification(NAIVE)) == 2731


@pytest.mark.parametrize(
    "T, intensity, gb, under", [(16, 4, 34.4, 5), (32, 8, 17.2, 2.5), (64, 16, 8.6, 1.25)]
)
def test_square_tiles(T, intensity, gb, under):
    tile = square(T)
    assert G.traffic(tile) == 8 * 4096**3 / T
    assert (G.intensity(tile), round(G.traffic(tile) / 1e9, 1), G.ridge_shortfall(tile)) == (
        intensity,
        gb,
        under,
    )


def test_the_tile_that_reaches_the_ridge_has_too_many_threads():
    tile = square(G.ridge_tile)
    assert (G.ridge_tile, tile.threads, tile.shared_bytes(4)) == (80, 6400, 51200)
    limits = occupancy(G.device, tile.threads, 51200, 32).limits
    assert limits == {"threads": 0, "shared memory": 1, "registers": None, "block slots": None}
    assert occupancy(G.device, square(32).threads, 1, 32).blocks > 0
    assert occupancy(G.device, square(33).threads, 1, 32).blocks == 0


def test_register_blocking():
    assert {G.intensity(Tile(64, 64, BK, 8, 8)) for BK in (1, 8, 32)} == {16}
    tile = Tile(128, 128, 8, 8, 8)
    assert (G.intensity(tile), tile.threads, tile.shared_bytes(4), tile.accumulators) == (
        32,
        256,
        8192,
        64,
    )
    fit = occupancy(G.device, 256, 8192, tile.registers)
    assert (fit.blocks, fit.limiting_resources) == (8, ["shared memory"])


@pytest.mark.parametrize(
    "key, gain", [("g", 8), ("t4", 8), ("a100", 16), ("rtx4090", 2), ("h100", 15)]
)
def test_each_device_has_its_own_matrix_cores(key, gain):
    model = replace(G, device=DEVICES[key])
    assert round(replace(model, matrix_cores=True).peak / model.peak) == gain


def test_matrix_cores_and_bf16():
    fast = replace(G, element_bytes=2, matrix_cores=True)
    assert (fast.ridge, fast.ridge_tile) == (160, 320)
    assert (fast.intensity(square(32)), fast.intensity(Tile(256, 256, 8, 8, 8))) == (16, 128)


def test_modelled_traffic_is_what_the_traced_kernel_loads_on_a_ragged_shape():
    shape = Shape(300, 130, 77)
    traced = count(choose("register", shape, BM=64, BN=32, BK=8, TM=4, TN=4)).global_load_elements
    assert replace(G, shape=shape).traffic(Tile(64, 32, 8, 4, 4)) == 4 * traced


def test_occupancy_is_the_h100_drivers():
    answers = rows("occupancy.json")
    ours = [
        occupancy(DEVICES["h100"], row["threads"], row["shared_bytes"], row["registers"]).blocks
        for row in answers
    ]
    assert ours == [row["blocks"] for row in answers]
    assert len(set(ours)) > 10


def test_the_drill_accepts_the_worked_answers_and_not_their_doubles():
    worked = (
        "137.4 20 32,768 0.25 549.8 2,731x 183.3 34.4 4 17.2 8 8.6 16 5.73 2.86 2.29 "
        "80 6400 51,200 16 32 256 8192 8"
    )
    for question, answer in zip(questions(G), worked.split(), strict=True):
        assert question.accepts(answer), question.text
        assert not question.accepts(str(2 * question.answer))


def test_rounding_and_slips():
    work = Question("", "GFLOP", 137.44, "")
    assert all(map(work.accepts, ["137", " 137.4 GFLOP", "1.4e2"]))
    assert not any(map(work.accepts, ["0.137", "130", "1e2"]))
    for typed in ["", "137,4", "nan", "-137", "−137"]:
        with pytest.raises(Refusal, match="number|negative"):
            work.accepts(typed)


def test_the_least_time():
    tiles = NAIVE, square(32), square(64), Tile(128, 128, 8, 8, 8)
    assert [G.least_ms(tile) for tile in tiles] == pytest.approx([183.3, 5.73, 2.86, 2.29], 2e-3)


@pytest.mark.parametrize(
    "unit, answer, right, wrong",
    [
        ("FLOP/byte", 20, ["20 FLOP/B", "20flops per byte", "ridge = 20", "≈ 20."], ["2 FLOP/B"]),
        ("FLOP/byte", 0.25, ["1/4", "2/8 FLOPs / Byte", "2.5e−1", ".25"], ["1/3", "4"]),
        ("GFLOP", 137.44, ["137.4 GFLOPs", "0.137 TFLOP", "1.374e11 flop"], ["137.4 TFLOP"]),
        ("GB", 549.76, ["550gb", "0.55 TB", "512 GiB", "549.8 gigabytes"], ["549.8 MB"]),
        ("bytes", 51200, ["51,200 B", "50 KB", "51.2 kB", "51 200 bytes"], ["51201", "52 KB"]),
        ("ms", 2.29, ["2.3ms", "2290 µs", "0.00229 seconds", "2.29 milliseconds"], ["2.29 s"]),
        ("times", 2730.7, ["2731×", "2,731 times"], ["273x"]),
        ("elements", 80, ["T = 80", "T ≥ 80"], ["79"]),
        ("blocks", 1, ["1 block", "1 block per SM"], ["2 blocks"]),
    ],
)
def test_answers_as_people_write_them(unit, answer, right, wrong):
    question = Question("", unit, answer, "", whole=unit in ("bytes", "elements", "blocks"))
    assert [typed for typed in right + wrong if question.accepts(typed)] == right
    with pytest.raises(Refusal, match=f"is in {unit}, and 'GB/s' is not"):
        question.accepts(f"{answer} GB/s")


@pytest.mark.parametrize("device, answer, stated", [("h100", "25", True), ("t4", "8", False)])
def test_the_question_states_the_reserve_that_its_answer_counts(device, answer, stated):
    last = questions(replace(G, device=DEVICES[device]))[-1]
    assert last.accepts(answer) and ("1 KB more" in last.text) == stated


def test_the_answers_follow_from_the_figures_as_they_are_given():
    model = replace(G, device=replace(G.device, flops=60.004e12))
    assert "60 TFLOP/s, 3 TB/s" in givens(model)
    assert next(q for q in questions(model) if "smallest T" in q.text).answer == 80
