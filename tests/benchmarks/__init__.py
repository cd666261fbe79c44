"""Timings. None of this runs as a test."""

import compileall

from rxdb_extractor.support.bundle import CORE

# As an installation does. Otherwise, where Python writes no bytecode, each job compiles the core.
compileall.compile_dir(CORE, quiet=1)
