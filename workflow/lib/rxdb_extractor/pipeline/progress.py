"""Show how far a run is: a bar on a terminal, a few plain lines in a log."""

import sys
import threading
import time
from contextlib import suppress
from typing import Any

from tqdm import tqdm

from rxdb_extractor.pipeline.journal import Tally

_REFRESH_SECONDS = 0.5
_LOG_LINES = 10
_MIN_LINE_SECONDS = 5


class Progress:
    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self._partitions = 0
        self._records = 0
        self._started = self._last_line = time.monotonic()
        self._lines = 0
        self._bar: tqdm[Any] | None = None
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._thread.start()

    def expect(self, partitions: int, records: int) -> None:
        self._started = time.monotonic()
        self._partitions += partitions
        self._records += records

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join()

    def _follow(self) -> None:
        has_begun = is_over = False
        while not is_over:
            is_over = self._stopped.wait(_REFRESH_SECONDS)
            with suppress(OSError):
                self._tally.update()
                if self._tally.records or self._tally.completed:
                    if not has_begun:
                        print(f"Partitions to extract: {self._partitions:,}", file=sys.stderr)
                    has_begun = True
                    self._show()
        if self._bar is not None:
            self._bar.close()

    def _show(self) -> None:
        tally, now = self._tally, time.monotonic()
        done = len(tally.completed) + len(tally.failures)
        share = tally.records / self._records if self._records else done / self._partitions
        share = 1 if done >= self._partitions else min(share, 1)
        elapsed = now - self._started
        left = tqdm.format_interval(elapsed * (1 - share) / share) if share else "?"
        text = (
            f"{done:,}/{self._partitions:,} partitions, {tally.records:,} records, "
            f"{tally.records / elapsed:,.0f} records/s, {left} left"
        )
        if sys.stderr.isatty():
            if self._bar is None:
                bar_format = "{percentage:3.0f}% |{bar}| {desc}"
                self._bar = tqdm(total=1, bar_format=bar_format, leave=False, dynamic_ncols=True)
            self._bar.n = share
            self._bar.set_description_str(text)
        elif int(share * _LOG_LINES) > self._lines and now - self._last_line >= _MIN_LINE_SECONDS:
            self._lines, self._last_line = int(share * _LOG_LINES), now
            print(f"Extracted {text}", file=sys.stderr, flush=True)
