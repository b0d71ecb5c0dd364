"""The papers to the letter, which tests and benchmarks both compare the package with."""
