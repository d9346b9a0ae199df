"""Work on whole files: classify, evaluate and plot."""
