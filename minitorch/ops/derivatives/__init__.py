"""Functions that the table's derivatives call by their bare names. They use ordinary ops only."""
