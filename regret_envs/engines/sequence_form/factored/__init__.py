"""The sequence form of a game that says what its seats only remember, built without visiting every history.

Less those memories, a state is a *world*, and a *line* is a path through worlds. What one seat did along a
line says nothing of what the other did. So a line's histories are all the pairs from two lists of sequences,
one for each seat, and an ending costs the two lengths added, not multiplied.
"""
