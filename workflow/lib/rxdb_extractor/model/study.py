"""What a user tells us about a census, for the citation, the report and the DDI codebook."""

from collections.abc import Mapping

from rxdb_extractor.support.records import Record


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
        return cls(**{key: " ".join(str(value).split()) for key, value in given.items()})
