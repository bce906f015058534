"""Deep CFR."""
