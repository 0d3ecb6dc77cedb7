"""The parts of the default detector. `judge` puts them together, and docs/auto.md explains the method."""
