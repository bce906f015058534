"""Results for people: text, tables, plots and a page."""
