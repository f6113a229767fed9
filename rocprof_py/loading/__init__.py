"""From paths to one run: finding files, grouping them into runs and ranks, and completing what they say."""
