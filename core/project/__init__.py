"""An analyst's work: its state, what follows from it, and where it is kept."""
