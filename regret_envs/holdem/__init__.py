"""Texas hold'em: no-limit, limit and flop hold'em, as one set of kernels."""
