"""What models, graphs, nodes and values all carry beside their meaning."""


class Annotated:
    """A doc string, metadata, and `extra`: the source message's fields that the IR does not model.

    Serde writes `extra` back as it is, which is how fields newer than this code survive.
    """

    __slots__ = ("_metadata", "doc_string", "extra")

    _metadata: dict[str, str] | None
    doc_string: str | None
    extra: bytes

    def _annotate(self, doc_string: str | None, metadata_props: dict[str, str] | None) -> None:
        self.doc_string = doc_string
        self._metadata = dict(metadata_props) if metadata_props else None
        self.extra = b""

    @property
    def metadata_props(self) -> dict[str, str]:
        # Made on demand: an empty dict on every node and value would add a fifth to a graph's memory.
        if self._metadata is None:
            self._metadata = {}
        return self._metadata

    @metadata_props.setter
    def metadata_props(self, props: dict[str, str]) -> None:
        self._metadata = props
