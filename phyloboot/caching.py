"""A cached property without a lock, as it is from Python 3.12 on.

In 3.11 all instances share one, and a fork while another thread holds it hangs the child.
"""

import functools
import sys
from collections.abc import Callable
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING or sys.version_info >= (3, 12):
    from functools import cached_property as cached_property
else:

    def cached_property(method: Callable[[Any], Any]) -> Any:
        cached = functools.cached_property(method)
        cached.lock = nullcontext()
        return cached
