"""A deterministic discrete-event simulation of the cluster: a clock, and one file for each actor."""
