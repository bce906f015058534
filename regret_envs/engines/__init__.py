"""The ways to run a game: playouts, a walk of the tree, and the exact engines."""
