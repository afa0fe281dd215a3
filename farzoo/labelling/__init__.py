"""Which labels to check and which images to label: the rankings, their table and their page."""
