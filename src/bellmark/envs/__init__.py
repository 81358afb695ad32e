"""Our own worlds, and the adapter that runs any Gymnasium environment in batches."""
