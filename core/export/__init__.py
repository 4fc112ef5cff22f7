"""An ensemble in forms that run or read without this program."""
