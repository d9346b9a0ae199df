"""From the files that labs have to items."""
