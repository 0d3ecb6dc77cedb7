"""Lines over TCP, UDP and Unix sockets."""
