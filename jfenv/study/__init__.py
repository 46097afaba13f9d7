"""Settings, the joint loop, the run folder and workers."""
