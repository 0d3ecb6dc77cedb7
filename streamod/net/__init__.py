"""Network plumbing for sources and sinks."""
