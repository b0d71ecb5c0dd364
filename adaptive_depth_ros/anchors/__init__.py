"""Fix the network's depth to measured geometry. Anchors work on every network and method."""
