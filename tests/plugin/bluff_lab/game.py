from regret_envs import CHANCE, TERMINAL, PythonGame


class Bluff(PythonGame):
    """Seat 0 sees whether its card is high, and checks or bets. Seat 1 folds or calls a bet."""

    action_names = ("pass", "bet")

    def start(self):
        return ()

    def to_move(self, state):
        if not state:
            return CHANCE
        return TERMINAL if len(state) == 3 or state[1:] == (0,) else len(state) - 1

    def chance_outcomes(self, state):
        return [(0, 0.5), (1, 0.5)]

    def next_state(self, state, action):
        return (*state, action)

    def payoffs(self, state):
        high, *moves = state
        won = 1 if moves == [1, 0] else (2 * high - 1) * len(moves)
        return won, -won

    def information_state(self, state, seat):
        return str(state if seat == 0 else state[1:])
