"""The TTA paper's losses and its adaptation on the stream."""
