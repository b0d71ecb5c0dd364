"""Train base models. A robot never imports this."""
