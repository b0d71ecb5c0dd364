"""The shipped network: a frozen DINOv2 under a small decoder, with its runtimes."""
