"""From vectors to proposed clusters: a learned metric, a neighbour graph and its communities."""
