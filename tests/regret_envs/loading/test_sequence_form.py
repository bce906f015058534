"""The sequence form as matrices, against a linear program and against exact play."""

import runpy

import numpy as np
import pytest
from places import ROOT

import agents
from evaluation import expected_returns
from regret_envs import RegretError, sequence_form


def test_the_linear_program_gives_the_known_value_of_leduc():
    result = runpy.run_path(str(ROOT / "examples" / "linear_program.py"))["result"]
    assert -result.fun == pytest.approx(-0.085606424, abs=1e-9)


@pytest.mark.parametrize(
    "spec", ["kuhn", "leduc(ranks=9)", "liars_dice(sides=5)", "prisoners_dilemma(rounds=2)"]
)
def test_plans_built_from_the_names_give_the_exact_returns(spec):
    agent = agents.CFRAgent(spec).learn(3)
    form, table, plans = sequence_form(spec), agent.average_policy(), []
    for seat, constraints in enumerate(form.constraints):
        plan = np.ones(constraints.shape[1])
        for row in constraints[1:].toarray():
            for sequence in np.flatnonzero(row > 0):
                text, action = form.sequences[seat][sequence]
                plan[sequence] = plan[row.argmin()] * table[seat, text][action]
        np.testing.assert_allclose(constraints @ plan, form.bounds[seat], atol=1e-12)
        plans.append(plan)
    np.testing.assert_allclose([plans[0] @ a @ plans[1] for a in form.payoffs], expected_returns(spec, agent))


def test_three_seats_are_refused():
    with pytest.raises(RegretError, match="two seats"):
        sequence_form("kuhn(players=3)")
