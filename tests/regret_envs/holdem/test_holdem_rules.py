"""Hold'em's rules, against known counts, PokerKit and closed forms."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
from pokerkit import Automation, FixedLimitTexasHoldem, Mode, NoLimitTexasHoldem, StandardHighHand

import agents
from regret_envs import CHANCE, TERMINAL, RegretError, check_game, load_game
from regret_envs.holdem.cards import Deck
from regret_envs.holdem.evaluator import CLASS_SHIFT, strengths
from regret_envs.holdem.ranges import parse_range

DECK = Deck()
AUTOMATIC = tuple(
    set(Automation) - {Automation.HOLE_DEALING, Automation.BOARD_DEALING, Automation.CARD_BURNING}
)


def strengths_of(card_sets):
    out = np.empty(len(card_sets), np.int32)
    strengths(np.asarray(card_sets), out)
    return out


def test_every_five_card_hand_falls_in_the_known_classes():
    sets, highest = DECK.bits, np.arange(52)
    for _ in range(4):
        rows, highest = np.nonzero(highest[:, None] < np.arange(52))
        sets = sets[rows] | DECK.bits[highest]
    found = strengths_of(sets)
    assert np.bincount(found >> CLASS_SHIFT).tolist() == [
        1302540,
        1098240,
        123552,
        54912,
        10200,
        5108,
        3744,
        624,
        40,
    ]
    assert len(np.unique(found)) == 7462


def test_seven_cards_are_ordered_as_pokerkit_orders_them():
    rng = np.random.default_rng(0)
    # Parts of the deck make the rare classes common.
    pools = [np.arange(52), np.arange(16), np.arange(0, 52, 2), np.r_[0:20:2, 48:52]]
    hands = [rng.choice(pools[i % 4], 7, replace=False) for i in range(400)]
    theirs = [StandardHighHand.from_game(DECK.text(hand)).entry.index for hand in hands]
    ours = strengths_of([DECK.bits[hand].sum() for hand in hands])
    assert np.array_equal(*(np.unique(order, return_inverse=True)[1] for order in (ours, theirs)))


def play_beside_pokerkit(game, theirs, rng):
    """One random hand. Heads-up, PokerKit numbers the seats the other way round."""
    seats, state = game.num_players, game.initial_state()
    flip = (lambda seat: 1 - seat) if seats == 2 else (lambda seat: seat)
    cards, limit, line = rng.permutation(52).tolist(), game.name == "limit_holdem", []
    for seat in range(seats):
        theirs.deal_hole(DECK.text(cards[2 * flip(seat) : 2 * flip(seat) + 2]))
    for card in cards[: 2 * seats]:
        state = state.child(card)
    cards = cards[2 * seats :]
    while state.player != TERMINAL:
        if state.player == CHANCE:
            if theirs.can_burn_card("??"):
                theirs.burn_card("??")
            theirs.deal_board(DECK.names[cards[0]])
            state = state.child(cards.pop(0))
            continue
        legal = state.legal_actions()
        assert (state.player, 0 in legal) == (flip(theirs.actor_index), theirs.can_fold())
        low, high = (
            theirs.min_completion_betting_or_raising_to_amount,
            theirs.max_completion_betting_or_raising_to_amount,
        )
        if limit:
            # PokerKit allows a fourth raise before the flop, where this game has three.
            capped = theirs.street_index == 0 and theirs.completion_betting_or_raising_count == 3
            assert (2 in legal) == (low is not None and not capped)
        else:
            assert [a for a in legal if a >= 2] == (
                [] if low is None else list(range(max(low, 2), max(high, 2) + 1))
            )
        raises = [a for a in legal if a >= 2]
        choices = [legal[0], 1, 1, 1, *(raises and [raises[0], raises[0], raises[-1], rng.choice(raises)])]
        action = int(rng.choice(choices))
        if action >= 2:
            theirs.complete_bet_or_raise_to(low if limit else min(action, high))
        else:
            (theirs.check_or_call if action else theirs.fold)()
        line.append((state.player, action, state.action_name(action)))
        state = state.child(action)
    assert not theirs.status
    np.testing.assert_allclose(
        state.returns(), [float(theirs.payoffs[flip(s)]) for s in range(seats)], atol=1e-9
    )
    return state, line


def exactly(amount, parts):
    return Fraction(amount) / parts, 0


@pytest.mark.slow
@pytest.mark.parametrize("seats", range(2, 10))
def test_no_limit_hands_agree_with_pokerkit(seats):
    rng = np.random.default_rng(seats)
    for _ in range(60):
        stacks, ante = rng.integers(1, rng.choice([12, 40, 120]), seats).tolist(), int(rng.integers(3))
        blinds = [(1, 2), (2, 5)][rng.integers(2)]
        options = {"stack": stacks, "blinds": blinds, "ante": ante, "rulebook": "pokerkit"}
        game = load_game("holdem", players=seats, bets="any", **options)
        theirs = NoLimitTexasHoldem.create_state(
            AUTOMATIC,
            True,
            ante,
            blinds,
            blinds[1],
            stacks[::-1] if seats == 2 else stacks,
            seats,
            mode=Mode.TOURNAMENT,
            divmod=exactly,
        )
        play_beside_pokerkit(game, theirs, rng)


@pytest.mark.parametrize("seats", [2, 3, 6])
def test_antes_by_seat_agree_with_pokerkit(seats):
    rng = np.random.default_rng(seats)
    for _ in range(40):
        stacks, antes = rng.integers(8, 40, seats).tolist(), [0, 5, *rng.integers(3, size=seats - 2).tolist()]
        game = load_game("holdem", players=seats, stack=stacks, ante=antes, bets="any", rulebook="pokerkit")
        theirs = NoLimitTexasHoldem.create_state(
            AUTOMATIC, False, antes, (1, 2), 2, stacks[::-1] if seats == 2 else stacks, seats, divmod=exactly
        )
        returns = play_beside_pokerkit(game, theirs, rng)[0].returns()
        assert game.payoff_range[0] <= returns.min() <= returns.max() <= game.payoff_range[1]


@pytest.mark.parametrize("seats", [2, 3, 6, 9])
def test_limit_hands_agree_with_pokerkit(seats):
    rng, game = np.random.default_rng(seats), load_game("limit_holdem", players=seats)
    for _ in range(20):
        theirs = FixedLimitTexasHoldem.create_state(
            AUTOMATIC, True, 0, (50, 100), 100, 200, 10**6, seats, divmod=exactly
        )
        play_beside_pokerkit(game, theirs, rng)


@pytest.mark.slow
@pytest.mark.parametrize(
    "spec",
    [
        "holdem",
        "holdem(players=5,stack=(9,30,30,70,200),ante=1,bets=(0.01,0.4,2),raise_sizes=(0.01,1))",
        "holdem(players=9,stack=20000,blinds=(50,100),bets='any')",
        "holdem(players=9,stack=1000000000,blinds=(1,3),bets=(0.33,'70000%'),max_raises=9)",
        "holdem(players=3,stack=(999999999,7,12345678),blinds=(5,10000000),ante=(0,9,3))",
        "limit_holdem(players=4)",
        "holdem(board='Ks8d5c',pot=55,ranges=('QQ+,AK','22+'))",
    ],
)
def test_an_observation_holds_the_whole_history(spec):
    game, rng = load_game(spec), np.random.default_rng(0)
    for _ in range(15):
        states, line = game.initial_batch(1), []
        while (seat := game.player(states))[0] != TERMINAL:
            if seat[0] == CHANCE:
                action = rng.choice(52, p=game.chance_probs(states)[0])
            else:
                tensor, legal = game.observe(states, seat), game.legal_mask(states)[0].nonzero()[0]
                assert 0 <= tensor.min() <= tensor.max() <= 1
                restored = game.states_from(tensor)
                assert np.array_equal(game.observe(restored, seat), tensor)
                assert [(m.seat, m.action, m.name) for m in game.hand(restored[0]).moves] == line
                action = rng.choice(
                    [legal[0], 1, 1, *legal[2:3], *legal[2:3], *legal[1:3], rng.choice(legal)]
                )
                line.append((seat[0], action, game.action_name(states[0], action)))
            game.apply(states, np.array([action], np.int32))
        assert [(m.seat, m.action, m.name) for m in game.hand(states[0]).moves] == line
    assert check_game(game, max_states=500).states > 1


def after(game, *moves):
    state = load_game(game).initial_state()
    for move in moves:
        state = state.child(move)
    return state


def names(state):
    return {action: state.action_name(action) for action in state.legal_actions()}


def test_sizes_are_rounded_lifted_merged_and_cut():
    deal = ("As", "Ah", "Ks", "Kh")
    assert names(after("holdem", *deal)) == {0: "fold", 1: "call", 2: "raise 4", 3: "raise 6", 4: "all-in"}
    small = "holdem(stack=9,bets=(0.1,0.2,0.625,2,3),all_in=False)"
    assert names(after(small, *deal)) == {0: "fold", 1: "call", 2: "raise 4", 4: "raise 5", 7: "all-in"}
    by_round = "holdem(rounds=2,bets={'preflop':(),'flop':(0.75,)},raise_sizes={'flop':(2,)},max_raises=2)"
    assert names(after(by_round, *deal)) == {0: "fold", 1: "call", 4: "all-in"}
    flop = after(by_round, *deal, "call", "check", "2c", "3c", "4c")
    assert (flop.player, names(flop)) == (1, {1: "check", 2: "bet 3", 4: "all-in"})
    assert names(flop.child("bet 3"))[3] == "raise 23"
    assert names(flop.child("bet 3").child(3)) == {0: "fold", 1: "call"}


def test_the_longest_hand_fits_nine_deep_stacks():
    game = load_game("holdem", players=9, stack=20_000, blinds=(50, 100), bets="any")
    states, raises = game.initial_batch(1), 0
    for card in range(18):
        game.apply(states, np.array([card], np.int32))
    while len(amounts := game.legal_mask(states)[0, 2:].nonzero()[0]):
        game.apply(states, (amounts[:1] + 2).astype(np.int32))
        raises += 1
    assert (
        raises == 199 == len(game.hand(game.states_from(game.observe(states, game.player(states)))[0]).moves)
    )


def test_suits_are_renamed_and_nothing_else_is_lost():
    game = load_game("flop_holdem(ranks=4)")
    hands = np.array(
        [
            (*h, *f)
            for h in itertools.combinations(range(16), 2)
            for f in itertools.combinations(set(range(16)) - set(h), 3)
        ]
    )
    states = game.initial_batch(len(hands))
    game.holes(states)[:, 0], game.boards(states)[:, :3] = hands[:, :2], hands[:, 2:]
    tensors = game.observe(states, np.zeros(len(hands), np.int32))
    forms = []
    for suits in itertools.permutations(range(4)):
        bits = 1 << (hands // 4 * 4 + np.array(suits)[hands % 4])
        forms.append(bits[:, :2].sum(axis=1) << 16 | bits[:, 2:].sum(axis=1))
    classes = np.min(forms, axis=0)
    seen = [tensor.tobytes() for tensor in tensors]
    assert len(set(seen)) == len(set(classes)) == len(set(zip(seen, classes, strict=True)))


def test_a_spot_deals_pairs_in_proportion_to_the_product_of_their_weights():
    ranges = ("AsAh:0.5,AsKh,QdQc:0.25,Ks2c", "AsKd:1,AhAd:0.1,QdJd:3")
    game, found = load_game("holdem", board="Ks8d5c", pot=10, ranges=ranges), {}

    def deal(state, cards, prob):
        if state.player != CHANCE:
            pair = tuple(DECK.hand_numbers[cards[i], cards[i + 1]] for i in (0, 2))
            found[pair] = found.get(pair, 0) + prob
        for card, chance in state.chance_outcomes():
            deal(state.child(card), [*cards, card], prob * chance)

    deal(game.initial_state(), [], 1.0)
    first, second = (parse_range(text, DECK) for text in ranges)
    board = DECK.parse("Ks8d5c")
    wanted = {
        (a, b): first[a] * second[b]
        for a, b in itertools.product(first.nonzero()[0], second.nonzero()[0])
        if len({*DECK.hands[a], *DECK.hands[b], *board}) == 7
    }
    assert found == pytest.approx({pair: weight / sum(wanted.values()) for pair, weight in wanted.items()})


@pytest.mark.parametrize(
    ("text", "weight"),
    [
        ("QQ+", 18),
        ("AKs", 4),
        ("AK", 16),
        ("A5s-A2s:0.5", 8),
        ("KQo", 12),
        ("22-77", 36),
        ("AsKh:25%", 0.25),
        ("K9o+", 48),
        ("QJs+", 12),
        ("T9s-76s", 16),
        ("any, AA:0", 1320),
        ("AA, AA:0.5", 3),
        ("AA:0, 33,KK:0, 75", 22),
    ],
)
def test_range_notation(text, weight):
    assert parse_range(text, DECK).sum() == weight


@pytest.mark.parametrize(
    "pasted",
    [
        " tt+ ,\r\n a5S - A2s : 0.5,\tas 10h,",
        "\ufeff1010+;A5s\u2013A2s:50% A♠T♥",
        {"TT+": 1, "A5s-A2s": 0.5, "AsTh": 1},
    ],
)
def test_a_pasted_range_reads_like_a_clean_one(pasted):
    spot = {"board": "ks 8d, 5c", "pot": 10}
    assert load_game("holdem", **spot, ranges=(pasted, None)) == load_game(
        "holdem(board='5c8dKs',pot=10,ranges=('TT+,A5s-A2s:0.5,AsTh','any'))"
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"board": "KsKs2c"}, "Ks appears twice"),
        ({"board": "Ks2c"}, "'Ks2c' has 2 cards"),
        ({"board": "Ks2cXx"}, "'xx'"),
        ({"board": "2c3cKc", "ranks": 9}, "Kc.*not in this deck"),
        ({"ranges": ("AKx", "22")}, "'akx' in the range of seat 0"),
        ({"ranges": ("22", "AKs-T8s")}, "'aks-t8s' in the range of seat 1"),
        ({"ranges": ("AsAs", "22")}, "As appears twice"),
        ({"ranges": ("AA:0,5", "22")}, "decimal comma"),
        ({"ranges": ("KK, AA:0,25", "22")}, "decimal comma"),
        ({"ranges": ("KK, AA:0,75", "22")}, "decimal comma"),
        ({"ranges": ("AA:-1", "22")}, "weight '-1'"),
        ({"ranges": (" , ", "22")}, "is empty"),
        ({"ranges": ("KsKh", "22")}, "blocks every hand.*'KsKh'"),
        ({"ranges": ("AsAh", "AsKh")}, "block each other"),
        ({"ranges": "AA"}, "must be a pair"),
        ({"board": None, "pot": None, "players": 9, "ranks": 5}, "deals 23 cards"),
        ({"stack": (5, 0)}, "stack.*not 0"),
        ({"bets": (0.5, -1)}, "not -1"),
        ({"bets": {"flop": (1,)}}, "no sizes for 'turn'"),
        ({"bets": "any", "stack": 50_000}, "numbers in an observation"),
    ],
)
def test_bad_options_are_refused_with_the_offending_text(options, message):
    with pytest.raises(RegretError, match=message):
        load_game("holdem", **{"board": "Ks8d5c", "pot": 10} | options)


def test_an_agent_file_holds_ranges_of_any_length(tmp_path):
    game = load_game("holdem", board="Ks8d5c", pot=10, ranges=np.random.default_rng(0).random((2, 1326)))
    agents.RandomAgent(game).save(tmp_path / "a")
    assert agents.load_agent(tmp_path / "a").game == game
    assert len(str(game)) < 100


def test_a_finished_hand_shows_no_empty_rounds():
    state = load_game("holdem").initial_state()
    for move in ["As", "Kh", "7d", "7c", "all-in", "call", "Ks", "8d", "5c", "2h", "3h"]:
        state = state.child(move)
    assert str(state).endswith("\nall-in, call")
