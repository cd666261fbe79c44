"""What a user tells us about a census, for the citation, the report and the DDI codebook."""

import re
from collections.abc import Mapping

from rxdb_extractor.support.records import Record

# With the characters that XML or UTF-8 cannot hold.
_BLANKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]+")


class Study(Record, frozen=True, omit_defaults=True):
    """The `study` setting. What was not given is empty."""

    title: str = ""
    producer: str = ""
    country: str = ""
    year: str = ""
    universe: str = ""
    access_terms: str = ""
    software_url: str = ""

    @classmethod
    def from_setting(cls, setting: Mapping[str, object] | None) -> "Study":
        """From a setting that the schema has accepted. Each value becomes one line of text."""
        given = {key: value for key, value in (setting or {}).items() if value is not None}
        return cls(**{key: _BLANKS.sub(" ", str(value)).strip() for key, value in given.items()})
