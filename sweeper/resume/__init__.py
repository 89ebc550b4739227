"""Answering a wait: loading graphs, the checks, the protocol, worker processes and the guard."""
