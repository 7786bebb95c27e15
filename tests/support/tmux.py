"""A terminal of a known size, in a tmux server of its own."""
import time

from support.tools import run


class Terminal:
    """Runs a shell command, and keeps its screen afterwards."""

    def __init__(self, folder, command, width=100, height=24):
        self.socket = folder / "tmux"
        self._tmux("new-session", "-d", "-c", folder, "-x", width, "-y", height,
                   f"{command}; echo exited $?; sleep 600")

    def _tmux(self, *words):
        return run("tmux", "-u", "-f", "/dev/null", "-S", self.socket, *words).out

    def lines(self):
        return self._tmux("capture-pane", "-p").splitlines()

    def until(self, holds):
        """
        Waits for a screen that `holds` is true of, and that is the same at a second look, so is
        not half drawn. A text stands for a screen that has it.
        """
        deadline, lines = time.monotonic() + 60, None
        while True:
            before, lines = lines, self.lines()
            if lines == before and (holds(lines) if callable(holds) else holds in "\n".join(lines)):
                return lines
            assert time.monotonic() < deadline, "\n".join(lines)
            time.sleep(0.05)

    def press(self, *keys):
        self._tmux("send-keys", *keys)

    def resize(self, width, height):
        self._tmux("resize-window", "-x", width, "-y", height)

    def state(self, name):
        return self._tmux("display-message", "-p", f"#{{{name}}}").strip()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._tmux("kill-server")
