"""The default detector for one series. `kernel` puts its parts together, and docs/auto.md explains the method."""
