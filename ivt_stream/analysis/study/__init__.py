"""From recordings to the tables and the page of `ivt-stream report`."""
