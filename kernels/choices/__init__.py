"""What a choice of settings makes of a built-in kernel: its text, its sizes, its legality."""
