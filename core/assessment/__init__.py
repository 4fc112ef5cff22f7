"""The analyst's judgments, and the ranking of candidate ensembles that follows from them."""
