"""Opens listening sockets."""

import socket

from streamod.core.errors import StreamodError
from streamod.core.settings import Address


def listen(address: Address, kind: socket.SocketKind = socket.SOCK_STREAM) -> socket.socket:
    try:
        return bound_socket(socket.AF_INET6 if ":" in address.host else socket.AF_INET, kind, address)
    except OSError as error:
        raise StreamodError(f"cannot listen on {address}: {error.strerror}; choose another 'listen' address") from None


def bound_socket(family: socket.AddressFamily, kind: socket.SocketKind, address: Address | str) -> socket.socket:
    """Ready for connections or datagrams."""
    listener = socket.socket(family, kind)
    try:
        if kind == socket.SOCK_STREAM:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # it means nothing to a Unix socket
        listener.bind(address)
        if kind == socket.SOCK_STREAM:
            listener.listen(socket.SOMAXCONN)
    except OSError:
        listener.close()
        raise
    return listener
