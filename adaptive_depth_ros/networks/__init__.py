"""Networks that meet one protocol, and the layers that they share."""
