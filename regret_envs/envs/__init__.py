"""One shell for each environment API."""
