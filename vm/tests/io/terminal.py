"""Runs a command on a terminal of its own, and prints what the terminal showed and how the command ended.

Usage: terminal.py COMMAND... Whenever the terminal shows `<keys>`, those keys are typed, with `^C` for Ctrl-C.
"""

import os
import pty
import re
import signal
import sys

child, terminal = pty.fork()
if child == 0:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.execv(sys.argv[1], sys.argv[1:])

shown = b""
answered = 0
while True:
    try:
        more = os.read(terminal, 4096)
    except OSError:
        break
    if not more:
        break
    shown += more
    for keys in re.findall(rb"<(.*?)>\r\n", shown)[answered:]:
        os.write(terminal, b"\x03" if keys == b"^C" else keys + b"\n")
        answered += 1
print(shown.decode().replace("\r", "") + f"[{os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])}]")
