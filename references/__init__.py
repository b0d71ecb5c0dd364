"""What tests and benchmarks share: the papers to the letter, scenes, and scores of shape."""
