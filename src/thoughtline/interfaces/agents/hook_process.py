"""`thoughtline hook`, where no running server has taken the event."""

import os
import sys
import threading
import time
from typing import Any

from thoughtline.interfaces.agents.events import START, read_event
from thoughtline.interfaces.agents.hooks import answer, encoded, unavailable
from thoughtline.interfaces.agents.relay import FIRST_TIMEOUT, MAX_PAYLOAD
from thoughtline.settings import AGENT_CHILD, load_settings


def run_hook(given: dict[str, Any]) -> None:
    """Answer the event on standard input, and write the reply."""
    if os.environ.get(AGENT_CHILD):  # Observing our own call to the agent would start another.
        return
    started = time.time() - time.process_time()
    event, timer = None, _exit_after(FIRST_TIMEOUT)
    try:
        event = read_event(sys.stdin.buffer.read(MAX_PAYLOAD), os.environ)
        settings = load_settings(given)
        timer.cancel()
        timer = _exit_after(settings.hook_timeout)
        reply = answer(event, settings, started)
    except Exception as error:
        print(message := unavailable(error), file=sys.stderr)
        # The user sees this, once in a session, and the model does not.
        reply = {"systemMessage": message} if event and event.name == START else None
    finally:
        timer.cancel()
    sys.stdout.buffer.write(encoded(reply))


def _exit_after(seconds: float) -> threading.Timer:
    """End the process after this time. That is safe, because a hook only reads the store."""
    timer = threading.Timer(seconds, os._exit, [0])
    timer.daemon = True
    timer.start()
    return timer
