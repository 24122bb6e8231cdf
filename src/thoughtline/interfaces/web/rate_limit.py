"""Limits the requests of each token in each project, and the failed sign-ins of each address."""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from cachetools import LRUCache
from starlette.exceptions import HTTPException

from thoughtline.errors import StoreError
from thoughtline.store import request_counts
from thoughtline.store.database import Database

WINDOW_SECONDS = 60
BLOCKS = 100
"""A server reserves the limit in this many parts, so it leaves at most one part unused."""
MAX_ALLOWANCES = 50_000
"""An allowance that is dropped from memory loses only the rest of its block."""


@dataclass(slots=True)
class _Allowance:
    """This server's part of one caller's current window."""

    ends_at: float = 0.0
    used: int = 0
    reserved: int = 0
    is_last_block: bool = False
    lock: threading.Lock = field(default_factory=threading.Lock)


class RateLimit:
    """Safe across threads. Each method raises an `HTTPException` with status 429 past the limit."""

    def __init__(self, database: Database, limit: int) -> None:
        self._database, self._limit = database, limit
        self._allowances: LRUCache[tuple[str, ...], _Allowance] = LRUCache(MAX_ALLOWANCES)
        self._lock = threading.Lock()

    def count_call(self, caller: str, project: str) -> None:
        """Count a request against the limit that all servers share. It may use the database."""
        block = math.ceil(self._limit / BLOCKS)

        def reserve(allowance: _Allowance) -> None:
            try:
                taken, seconds = request_counts.reserve(
                    self._database, project, caller, block, WINDOW_SECONDS
                )
            except StoreError:  # Reads may still work, so count on this server alone.
                taken = allowance.used
            else:
                allowance.ends_at = time.monotonic() + seconds
            allowance.reserved += max(0, min(block, self._limit - taken))
            allowance.is_last_block = taken + block >= self._limit

        self._spend(("call", caller, project), reserve, "This token, in this project,")

    def count_failure(self, address: str) -> None:
        """Count a failed sign-in on this server alone: a stranger must not cause writes."""

        def reserve(allowance: _Allowance) -> None:
            allowance.reserved, allowance.is_last_block = self._limit, True

        self._spend(("address", address), reserve, "This address")

    def _spend(self, key: tuple[str, ...], reserve: Callable[[_Allowance], None], who: str) -> None:
        with self._lock:
            allowance = self._allowances.setdefault(key, _Allowance())
        with allowance.lock:
            if (now := time.monotonic()) >= allowance.ends_at:
                allowance.ends_at, allowance.is_last_block = now + WINDOW_SECONDS, False
                allowance.used = allowance.reserved = 0
            if allowance.used == allowance.reserved and not allowance.is_last_block:
                reserve(allowance)
            if allowance.used < allowance.reserved:
                allowance.used += 1
                return
            wait = max(1, math.ceil(allowance.ends_at - time.monotonic()))
        message = f"{who} is past {self._limit:,} requests a minute. Try again in {wait} s."
        raise HTTPException(429, message, {"Retry-After": str(wait)})
