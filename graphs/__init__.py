"""Example agents. None needs a model key. policies/examples.yaml governs them."""
