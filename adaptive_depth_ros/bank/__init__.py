"""The domain file, and the folder of learned domains."""
