"""The rules that every game must keep, and the walk that checks them."""
