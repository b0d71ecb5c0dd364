"""The DSSP paper's losses and its selection of a domain."""
