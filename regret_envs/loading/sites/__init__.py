"""Reading the site of a patrol: its map or its edges, and its targets."""
