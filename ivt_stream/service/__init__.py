"""One running stream: from a source, through the engine, to the broker."""
