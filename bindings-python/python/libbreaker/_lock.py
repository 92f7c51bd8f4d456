"""One lock for the package's rare changes: adding a breaker to a registry, or a listener. No call takes it."""

import os
import threading

changing = threading.RLock()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=changing.acquire, after_in_parent=changing.release, after_in_child=changing.release)
