"""The networks that Deep CFR, RETRE and the sampled responder share. Only `network` imports torch."""
