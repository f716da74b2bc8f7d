"""Opens the dashboard once it listens: Streamlit opens no browser for an `st.App`.

`dryfit serve` runs this file as a process of its own, because Streamlit replaces the one that starts it.
"""

import socket
import sys
import time
import webbrowser

HOST = "127.0.0.1"
_PATIENCE_S = 60


def is_listening(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex((HOST, port)) == 0


def _open_when_listening(port: int) -> None:
    deadline = time.monotonic() + _PATIENCE_S
    while time.monotonic() < deadline:
        if is_listening(port):
            webbrowser.open(f"http://{HOST}:{port}")
            return
        time.sleep(0.1)


if __name__ == "__main__":
    _open_when_listening(int(sys.argv[1]))
