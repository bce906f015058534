"""What a patrol strategy means: its outcomes, its routes, and what simpler patrols would lose."""
