"""Each front end turns a user's call into a program, and knows what its framework computes."""
