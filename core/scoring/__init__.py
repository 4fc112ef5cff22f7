"""New rows: their labels, the reasons for each, and whether they resemble the training rows."""
