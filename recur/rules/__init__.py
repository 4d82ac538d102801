"""What should happen. Rules take `now` as an argument, and touch no clock, file or database."""
