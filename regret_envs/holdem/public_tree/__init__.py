"""The exact engine for heads-up hold'em: betting and boards are walked once, with a vector over the hands."""
