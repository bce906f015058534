"""Ranges as people type them, and as other poker tools save them."""

import pytest
from places import SAMPLES

import agents
from regret_envs import RegretError, equity, load_game

SPOT = {"board": "Ks8d5c2h3s", "pot": 20, "stack": 20}
CARDS = [rank + suit for rank in "23456789TJQKA" for suit in "cdhs"]
#: PioSOLVER's order: 2d2c, 2h2c, 2h2d, 2s2c and so on.
PIO_HANDS = [high + low for place, high in enumerate(CARDS) for low in CARDS[:place]]
EQUILAB = """[Userdefined]
User-defined ranges
.6max
..Opens
...BU {100:QQ+,AKs,40:AQs,KQs}
...SB 2.5x {75:99}
..Calls
...BU {77-55}
"""


def spot(hands):
    return load_game("holdem", **SPOT, ranges=(hands, "JJ-99"))


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("AA,[40.0]AQs,KQs[/40.0]", {"AA": 1, "AQs,KQs": 0.4}),
        ("[12,5]44-22, AhKh[/12,5],[50]99[/50],QQ", {"44-22,AhKh": 0.125, "99": 0.5, "QQ": 1}),
        ("100:QQ+,AKs,40:AQs,KQs", {"QQ+,AKs": 1, "AQs,KQs": 0.4}),
        ("100:QQ+,75:99,88,66:44,33,5:A5s", {"QQ+": 1, "99,88": 0.75, "44,33": 0.66, "A5s": 0.05}),
        ("QQ+,50:99", {"QQ+": 1, "99": 0.5}),
        ("{QQ+,75:99}", {"QQ+": 1, "99": 0.75}),
        ("QQ+,99:75%", {"QQ+": 1, "99": 0.75}),
        ("AA:100,75:99", {"AA": 100, "75": 99}),
        ("AhKh-AhTh", {"AhKh,AhQh,AhJh,AhTh": 1}),
        ("AhJd+:0.5, Ts9s-8s7s, QcQd+", {"AhJd,AhQd,AhKd": 0.5, "Ts9s,9s8s,8s7s,QcQd,KcKd,AcAd": 1}),
        (["AA:0", "44"], {"44": 1}),
    ],
)
def test_other_tools_notation(text, meant):
    assert spot(text) == spot(meant)


def test_piosolver_s_numbers_are_in_its_own_order():
    meant = {"2s2c": 0.25, "4d3c": 1, "AsKh": 0.5}
    numbers = [str(meant.get(hand, 0)) for hand in PIO_HANDS]
    assert spot(" ".join(numbers)) == spot(meant)
    with pytest.raises(RegretError, match="unknown order"):
        spot("\n".join(numbers))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("AA:0,33", "decimal comma"),
        ("100:AA,37,5:AQs", "decimal comma"),
        ("AA,AK:50", "'ak:50'.*ambiguous"),
        ("AA:50%,AK:50", "'ak:50'.*ambiguous"),
        ("QQ+,75:99", "'99:75%'.*Equilab"),
        ("50:AQs,KK:0.5", "in one way"),
        ("AA,[40]KK", r"Cannot read '\[40\]kk'"),
        ("AhKh-AsTs", "Cannot read"),
        ("absent.txt", "no range file at absent.txt"),
    ],
)
def test_what_reads_in_two_ways_is_refused(text, message):
    with pytest.raises(RegretError, match=message):
        spot(text)


def test_relative_weights_above_one_survive_a_spec_and_a_file(tmp_path):
    game = spot({"AA": 1, "AK": 50})
    assert load_game(game.spec) == game
    agents.CFRAgent(game).save(tmp_path / "agent")
    assert agents.load_agent(tmp_path / "agent").game == game


def test_a_stored_range_keeps_the_meaning_that_it_was_written_with():
    agent = agents.load_agent(SAMPLES / "heavy_range-v2.safetensors")
    assert agent.game == spot({"AA": 1, "AK": 50})


def test_a_range_comes_from_a_file_and_stays_in_the_agent_s(tmp_path):
    weights = {hand: round(0.1 + place / 2000, 4) for place, hand in enumerate(PIO_HANDS)}
    path = tmp_path / "button.txt"
    path.write_text("# The button\n" + ",\n".join(f"{h}: {w}" for h, w in weights.items()), "utf-16")
    game = load_game(f"holdem(board='Ks8d5c2h3s', pot=20, stack=20, ranges=({str(path)!r}, 'JJ-99'))")
    assert game == spot(weights) == spot(path)
    assert equity(path, "AA", board="Ks8d5c") == equity(weights, "AA", board="Ks8d5c")
    agents.CFRAgent(game).save(tmp_path / "agent")
    path.unlink()
    assert agents.load_agent(tmp_path / "agent").game == game


def test_an_agent_file_cannot_name_a_range_file(tmp_path):
    (tmp_path / "other.txt").write_text("AA")
    game = spot("AA")
    game.definition["ranges"] = (str(tmp_path / "other.txt"), "JJ-99")
    agents.RandomAgent(game).save(tmp_path / "agent")
    with pytest.raises(RegretError, match="Cannot read"):
        agents.load_agent(tmp_path / "agent")


def test_a_range_of_equilab_s_file_is_chosen_by_name(tmp_path):
    path = tmp_path / "ranges.ini"
    path.write_text(EQUILAB)
    assert spot(f"{path}#opens/bu") == spot("QQ+,AKs,AQs:0.4,KQs:0.4")
    assert spot(f"{path}#SB 2.5x") == spot("99:0.75")
    for name, count in (("", "3 ranges"), ("#BU", "2 ranges named 'BU'"), ("#CO", "no ranges named 'CO'")):
        with pytest.raises(RegretError, match=f"{count}.*6max/Opens/BU"):
            spot(f"{path}{name}")
