"""A project: its files and settings, what they tell each other, and what is kept between runs."""
