"""What tests and benchmarks share: the papers to the letter, and a scene."""
