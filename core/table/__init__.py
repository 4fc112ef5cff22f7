"""From a user's file to encoded training and test rows."""
