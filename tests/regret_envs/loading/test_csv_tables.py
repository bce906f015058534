"""Payoff tables as spreadsheets save them."""

import io

import numpy as np
import pandas as pd
import pytest

import agents
from regret_envs import RegretError, load_game

TABLE = [[0, -1.5, 1], [0.25, 2, -1]]
DILEMMA = [[[3, 0], [5, 1]], [[3, 5], [0, 1]]]


@pytest.fixture
def load(tmp_path):
    def load(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_game(path, **options)

    return load


@pytest.mark.parametrize(
    "content",
    [
        "0,-1.5,1\n0.25,2,-1",
        "\ufeff0,-3/2,1\r\n1/4,2,-1\r\n",
        "0;-1,5;1\n0,25;2;-1\n",
        "0,00;-1,50;1,00\n0,25;2,00;-1,00\n",
        "0\t-1,5\t1\n0,25\t2\t-1\n",
        "0\t-1.5\t1\r0.25\t2\t-1\r".encode("utf-16"),
        "  0  -1.5  1\n0.25   2 -1\n",
        "sep=;\n0;-1.5;1\n0.25;2;-1\n",
        "My game,,\n,,\n0,-1.5,1\n,,\n0.25,2,-1\n\n",
        "Payoffs, by row\n0;-1,5;1\n0,25;2;-1\n",
        ",0,-1.5,1,\n,0.25,2,-1,\n",
        "# saved by numpy\n0e0,-1.5e+00,1\n2.5E-1,+2,\u22121\n",
        "0,-1 1/2,1\n1/4,2,-1\n",
        ",0,1,2\n0,0,-1.5,1\n1,0.25,2,-1\n",
        "0,-1½,1\n¼,2,-1\n",
        "0,-\uff11\uff0e\uff15,1\n0.25,2,-1\n",
        "$0.00,-$1.50,$1.00\n$0.25,$2.00,$-1.00\n",
        "0,00 €;-1,50 €;1,00 €\n0,25\u00a0€;2,00 €;-1,00 €\n".encode("cp1252"),
        "0%,-150%,100%\n25 %,200%,-100%\n",
    ],
)
def test_a_bare_table(load, content):
    game = load(content)
    assert game.payoffs[0].tolist() == TABLE and game.zero_sum
    assert game == load("0,-1.5,1\n0.25,2,-1")


@pytest.mark.parametrize(
    ("content", "rows", "columns"),
    [
        (",l,m,r\nu,0,-1.5,1\nd,0.25,2,-1", "ud", "lmr"),
        ("us \\ them,l,m,r\nu,0,-1.5,1\nd,0.25,2,-1", "ud", "lmr"),
        ("|us|l|m|r|\n|--|--|--|--|\n|u|0|-1.5|1|\n|d|0.25|2|-1|", "ud", "lmr"),
        ("l,m,r\nu,0,-1.5,1\nd,0.25,2,-1", "ud", "lmr"),
        ("l,m,r\n0,-1.5,1\n0.25,2,-1", "01", "lmr"),
        ("u,0,-1.5,1\nd,0.25,2,-1", "ud", "012"),
        ("Title\nu,0,-1.5,1\nd,0.25,2,-1", "ud", "012"),
        (",7,5,9\nu,0,-1.5,1\nd,0.25,2,-1", "ud", "759"),
        (",l,m,r\n7,0,-1.5,1\n5,0.25,2,-1", "75", "lmr"),
        ("Season,2024\n\n;l;m;r\né;0;-1,5;1\nd;0,25;2;-1".encode("cp1252"), "éd", "lmr"),
        (",,,Bob,\n,,l,m,r\nAlice,u,0,-1.5,1\n,d,0.25,2,-1", "ud", "lmr"),
        ("us\\them,7,5,9\nu,0,-1.5,1\nd,0.25,2,-1", "ud", "759"),
        ("us\\them,l,m,r\n7,0,-1.5,1\n5,0.25,2,-1", "75", "lmr"),
        (",Bob,Bob,Bob\n,l,m,r\nu,0,-1.5,1\nd,0.25,2,-1", "ud", "lmr"),
        (",l,m,r\nu,$0,-$1.50,$1\nd,0.25,2,-1", "ud", "lmr"),
        (",$1,$2,$3\n$1,0,-1.5,1\n$1.50,0.25,2,-1", ["$1", "$1.50"], ["$1", "$2", "$3"]),
        ("Season,2024\n,l,m,r\nu,0,-1.5,1\nd,0.25,2,-1", "ud", "lmr"),
    ],
)
def test_names(load, content, rows, columns):
    game = load(content)
    assert game.payoffs[0].tolist() == TABLE
    assert game.move_names == (tuple(rows), tuple(columns))


@pytest.mark.parametrize(
    "content",
    [
        '"3,3","0,5"\n"5,0","1,1"',
        ',C,D\nC,"(3, 3)","(0, 5)"\nD,"(5, 0)","(1, 1)"',
        "(3,3), (0,5)\n(5,0), (1,1)",
        "(3,3);(0,5)\n(5,0);(1,1)",
        "3, 3;0, 5\n5, 0;1, 1",
        ",C,D\nC,3;3,0;5\nD,5;0,1;1",
        "3 3,0 5\n5 0,1 1",
        '"3,0;3";"0;5"\n"5;0";"1;1,0"',
        "| | C | D |\n|---|---|---|\n| C | 3, 3 | 0, 5 |\n| D | 5, 0 | 1, 1 |",
        '"$3,$3","$0,$5"\n"$5,$0","$1,$1"',
        "3|3\t0|5\n5|0\t1|2/2",
    ],
)
def test_pairs(load, content):
    assert load(content).payoffs.tolist() == DILEMMA


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        ("3,3;0,5\n5,0;1,1", 1, "decimal or a pair"),
        ("1;2\n3;1.500", 2, "thousands"),
        ('1,2\n"1,500",3', 2, "thousands"),
        ('1,2\n"2,5",3', 2, "only one is a pair"),
        ("1,2\n\n3\n", 3, "ragged"),
        ("1,2\n3,4,5\n", 2, "ragged"),
        ("1,2,3\n3,,5\n", 2, "empty"),
        ("1,2\n3,nan\n", 2, "not a finite number"),
        ("inf,2\nnan,4\n", 1, "not a finite number"),
        ("1,2\n3,1/0\n", 2, "zero"),
        ("1,2\n3,1e999999999\n", 2, "not a finite number"),
        ("1,2\n3,(4)\n", 2, "negative number or half a pair"),
        ("1,2\n3,4$5\n", 2, "not a finite number"),
        ("1,2\n3,10²\n", 2, "not a finite number"),
        (",l,r\nu,1\nd,3,4\n", 2, "ragged"),
        ("1\n2,3\n4,5\n", 1, "ragged"),
        (",l,r\nu,1-Feb,2-Mar\nd,3,4\n", 2, "no payoffs, though line 1"),
        ("move,l,r\nu,?,?\nd,3,4\n", 2, "no payoffs, though line 1"),
        ("price,l,r\n$5,1,2\n$10,3,4\n", 1, "row_names=True"),
        ("10%,20%\n1,2\n3,4\n", 1, "column_names=True"),
        ("3/3,2/5\n5/2,1/1\n", 1, "fraction or a pair"),
        ('"1,200","2,500"\n"3,100","4,500"', 1, "one number or a pair"),
        ("1 200\t2 500\n3 100\t4 500", 1, "one number or a pair"),
        ('"1,000","2,500"\n"3,000","4,500"', 1, "thousands"),
        (",l,r,Row min\nu,1,2,1\nd,3,4,3\n", 1, "summary"),
        (",l,r\nu,1,2\nd,3,4\n\n,l,r\nu,5,6\nd,7,8", 5, "second table"),
        ("u,1,2\nd,3,4\n\nu,5,6\nd,7,8", 4, "second table"),
        ("1,x,3\n4,5,6\n", 1, "column 2"),
        ("1,2\nl,4\n", 2, "row_names"),
        ("bid,1,2\n1,0,1\n2,1,0\n", 1, "row_names=True"),
        (",2\n3,4\n", 1, "first cell"),
        (",a,b\nu,3,3,0,5\nd,5,0,1,1", 1, "2 names for 4 columns"),
        ('"1,2,3",4\n', 1, "3 numbers"),
        ("u,1,2\nd,3,4\nTotal,4,6\n", 3, "summary"),
        ("a,b\nc,d\n", 2, "no payoffs"),
        ("\n\n", 1, "empty"),
        (b"PK\x03\x04\x00\x00", 1, "not a text file"),
    ],
)
def test_an_error_gives_the_file_the_line_and_the_cause(load, content, line, cause):
    with pytest.raises(RegretError, match=rf"table\.csv, line {line}: .*{cause}"):
        load(content)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("1 000\t2 500\n3 100\t4 500", {}),
        ("1\u00a0000,00;2\u00a0500,00\n3\u00a0100,00;4\u00a0500,00", {}),
        ('"$1,000.00","$2,500.00"\n"$3,100.00","$4,500.00"', {}),
        ('"1,000.00",2500\n3100,4500', {}),
        ('"1,000","2,500"\n"3,100","4,500"', {"decimal": "."}),
    ],
)
def test_thousands_are_not_taken_for_pairs(load, content, options):
    game = load(content, **options)
    assert game.payoffs[0].tolist() == [[1000, 2500], [3100, 4500]] and game.zero_sum


def test_a_table_may_be_all_fractions(load):
    assert load("1/2,-3/4\n1/4,5/2").payoffs[0].tolist() == [[0.5, -0.75], [0.25, 2.5]]


def test_options_settle_what_is_ambiguous(load):
    assert load("3,3;0,5\n5,0;1,1", decimal=".").payoffs.tolist() == DILEMMA
    assert load("3,3;0,5\n5,0;1,1", decimal=",").payoffs[0].tolist() == [[3.3, 0.5], [5, 1.1]]
    assert load('"100,100","200,500"', decimal=".").payoffs.tolist() == [[[100, 200]], [[100, 500]]]
    assert load("0,5;2\n3;1 500").payoffs[0, 1, 1] == 1500
    assert load("1;2\n3;1.500", decimal=",").payoffs[0, 1, 1] == 1500
    assert load('1,2\n3,"1,500"', decimal=".").payoffs[0, 1, 1] == 1500
    bids = load("bid,1,2\n1,0,1\n2,1,0\n", row_names=True, column_names=True)
    assert bids.payoffs[0].tolist() == [[0, 1], [1, 0]] and bids.action_names == ("1", "2")


def test_the_spec_holds_the_options_and_an_agent_notices_a_change(load, tmp_path):
    game = load("1,-1\n-1,1", rounds=3, memory=1)
    assert load_game(game.spec) == game and game.rounds == 3
    agents.RegretMatchingAgent(game).save(tmp_path / "agent")
    assert agents.load_agent(tmp_path / "agent", load("1;-1\r\n-1;1", rounds=3, memory=1)).game == game
    with pytest.raises(RegretError, match="has changed"):
        agents.load_agent(tmp_path / "agent", load("1,-1\n-1,2", rounds=3, memory=1))


@pytest.mark.parametrize("seed", range(30))
def test_a_random_table_in_a_random_style_reads_back(load, seed):
    rng = np.random.default_rng(seed)
    pairs, row_names, column_names, title = rng.random(4) < 0.5
    table = np.round(rng.normal(size=(*rng.integers(2, 6, 2), 1 + pairs)) * 50, 2)
    table[0, 0] = 1.05
    delimiter, mark = [",.", ";,", "\t.", "\t,", ";."][seed % 5]
    rows = [[f'"{"; ".join(f"{x:.2f}" for x in cell)}"'.replace(".", mark) for cell in row] for row in table]
    rows = [[f"r{i}"] * int(row_names) + row for i, row in enumerate(rows)]
    header = [""] * int(row_names) + [f"c{j}" for j in range(table.shape[1])]
    lines = [["A title"], []] * int(title) + [header] * int(column_names) + rows
    game = load("\r\n".join(delimiter.join(line) for line in lines))
    np.testing.assert_array_equal(game.payoffs[: 1 + pairs], np.moveaxis(table, -1, 0))


def test_damaged_files_load_or_are_refused(load):
    rng, refused = np.random.default_rng(0), 0
    pieces = [*',;\t\n"()[]/.-e |#$%½', "", "1", "x", "nan", "\u00a0", "sep=", "²"]
    for original in [',a,b\nu,"1,2","3,4"\nd,"(5, 6)","1/2,0"\n', "T\n1,5;2\n3;-4,25\n"] * 300:
        text = list(original)
        for _ in range(rng.integers(1, 6)):
            text[rng.integers(len(text))] = pieces[rng.integers(len(pieces))]
        try:
            assert np.isfinite(load("".join(text)).payoffs).all()
        except RegretError as error:
            refused += 1
            assert ", line " in str(error)
    assert 50 < refused < 580


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("Player 1,Player 2,Payoff P1,Payoff P2\n0,0,3,3\n0,1,0,5\n1,0,5,0\n1,1,1,1", {}),
        ("us;them;ours;theirs\nC;C;3;3\nD;C;5;0\nC;D;0;5\nD;D;1;1", {}),
        (",row,col,a,b\n0,0,0,3,3\n1,0,1,0,5\n2,1,0,5,0\n3,1,1,1,1", {}),
        ('C,C,"3,3"\nC,D,"0,5"\nD,C,"5,0"\nD,D,"1,1"', {}),
        ("0,0,3,3\n0,1,0,5\n1,0,5,0\n1,1,1,1", {"layout": "long"}),
        ("3,0\n5,1\n\n3,5\n0,1", {"layout": "players"}),
        ("3,3 0,5\n5,0 1,1", {"decimal": "."}),
        ("C D\nC 3,3 0,5\nD 5,0 1,1", {"decimal": "."}),
        ('0,1\n"(3, 3)","(0, 5)"\n"(5, 0)","(1, 1)"', {"column_names": True}),
    ],
)
def test_other_layouts(load, content, options):
    assert load(content, **options).payoffs.tolist() == DILEMMA


def test_long_form_for_three_players(load):
    rows = [f"a{i},b{j},c{k},{i},{2 * j},{3 * k}" for i, j, k in np.ndindex(2, 3, 2)]
    game = load("\n".join(rows))
    assert game.payoffs[:, 1, 2, 1].tolist() == [1, 4, 3] and game.move_names[1] == ("b0", "b1", "b2")


@pytest.mark.parametrize(
    ("content", "cause", "options", "shape"),
    [
        ("0,0,3,2\n0,1,1,1\n1,0,0,0\n1,1,2,3", "layout='long'", {"layout": "table"}, (4, 4)),
        ("0,1,2\n0,-1,1\n1,0,-1\n-1,1,0", "column_names=True", {"column_names": True}, (3, 3)),
        ("0,1\n1,-1\n-1,1", "column_names=True", {"column_names": False}, (3, 2)),
        ("3,0\n5,1\n\n3,5\n0,1", "line 4: a second block", {"layout": "table"}, (4, 2)),
        ("3,3 0,5\n5,0 1,1", "decimal or a pair", {"decimal": ","}, (2, 2)),
        ("a,b,payoff\n0,0,3\n0,1,1\n1,0,0", "no row for the moves 1, 1", {"layout": "table"}, (3, 3)),
        ("payoff,row,col\n3,0,0\n1,0,1\n0,1,0\n2,1,1", "then one payoff", {"layout": "table"}, (4, 3)),
        ("p1,p2,u2,u1\n0,0,3,2\n0,1,1,1", "another order", {"layout": "table"}, (2, 4)),
        ("a,b,payoff\n0,0,3\n0,0,1", "line 3: .* on line 2 too", {"layout": "table"}, (2, 3)),
    ],
)
def test_what_may_be_another_layout_is_refused_until_an_option_says(load, content, cause, options, shape):
    with pytest.raises(RegretError, match=cause):
        load(content)
    assert load(content, **options).payoffs.shape[1:] == shape


def test_a_move_may_be_named_like_a_payoff(load):
    assert load(",punish,pay off\nwork,1,2\nshirk,3,4").payoffs[0].tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize(
    "table", [[[0, -1, 2], [1, 0, -1], [-2, 1, 0]], [[3, -1], [-2, 1]], [[0.5, -1, 4], [2, 0, 1]]]
)
def test_the_index_that_pandas_writes_is_never_taken_for_payoffs(load, table):
    text = pd.DataFrame(np.array(table)).to_csv(header=False)
    with pytest.raises(RegretError, match="column 1 can hold payoffs or the names of the rows"):
        load(text)
    assert load(text, row_names=True).payoffs[0].tolist() == table
    assert load(text, row_names=False).payoffs[0, :, 1:].tolist() == table


@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize("labels", [{}, {"columns": ["a", "b"]}, {"columns": ["a", "b"], "index": [*"xyz"]}])
def test_a_table_that_pandas_read_and_wrote_again_is_the_same_game(load, labels, index):
    table = [[1, -1], [-1, 1], [3, 3]]
    text = pd.DataFrame(table, **labels).to_csv()
    names = load(text).move_names
    for _ in range(3):
        game = load(text := pd.read_csv(io.StringIO(text)).to_csv(index=index))
        assert (game.payoffs[0].tolist(), game.move_names) == (table, names)


def test_an_index_of_floats_is_ambiguous_too(load):
    text = "0.0,1,-1\n1.0,-1,1\n2.0,3,3\n"
    with pytest.raises(RegretError, match="column 1 can hold payoffs or the names of the rows"):
        load(text)
    assert load(text, row_names=True).payoffs[0].tolist() == [[1, -1], [-1, 1], [3, 3]]
    assert load("0.0,1.0\n1.0,0.0\n").payoffs[0].tolist() == [[0, 1], [1, 0]]


@pytest.mark.parametrize("mark", [",", ";", "\t", " "])
def test_a_short_row_is_blamed_whatever_parts_the_cells(load, mark):
    with pytest.raises(RegretError, match="line 3: the table is ragged"):
        load("5,2,3\n4,5,6\n7,8\n1,1,1\n".replace(",", mark))
