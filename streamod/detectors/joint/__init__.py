"""The kernel of the `joint` detector. docs/joint.md explains the method."""
