"""Learning a dense network's weights by policy gradients."""
