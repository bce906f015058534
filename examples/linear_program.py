"""Solve Leduc poker exactly, as a linear program over its sequence form (von Stengel 1996)."""

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

import regret_envs

form = regret_envs.sequence_form("leduc")
payoffs, (own, other), (own_bounds, other_bounds) = form.payoffs[0], form.constraints, form.bounds
sequences, values = own.shape[1], other.shape[0]

# The unknowns are seat 0's realisation plan, and what it is sure to get at each of seat 1's information sets.
result = linprog(
    np.concatenate((np.zeros(sequences), -other_bounds)),
    A_ub=sparse.hstack((-payoffs.T, other.T)),
    b_ub=np.zeros(other.shape[1]),
    A_eq=sparse.hstack((own, sparse.csr_array((own.shape[0], values)))),
    b_eq=own_bounds,
    bounds=[(0, None)] * sequences + [(None, None)] * values,
)
print(f"The value of Leduc poker is {-result.fun:.9f}")
for (information_state, action), reach in zip(form.sequences[0][1:7], result.x[1:7], strict=True):
    print(f"{information_state}: {action} {reach + 0:.1%}")
