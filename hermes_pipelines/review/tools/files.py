"""Read and write files, confined to one job's directory."""

from pathlib import Path

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.review.facts import quotes
from hermes_pipelines.review.facts.registry import CitableFact
from hermes_pipelines.stores.files import write_atomically

MAX_FILE_BYTES = 200_000
NOTES_DIRECTORY = "notes"
"""The only writable directory. Its files are never facts, so the Maker cannot cite itself."""
_MAX_LISTED_FILES = 200


class JobDirectory:
    def __init__(self, root: Path) -> None:
        self._root = root.resolve()

    def list_file_names(self) -> list[str]:
        files = (path for path in self._root.rglob("*") if path.is_file())
        return sorted(str(path.relative_to(self._root)) for path in files)[:_MAX_LISTED_FILES]

    def is_note(self, name: str) -> bool:
        top_directory = self._resolve_path(name).relative_to(self._root).parts[:-1][:1]
        return [part.casefold() for part in top_directory] == [NOTES_DIRECTORY]

    def read_file(self, name: str) -> str:
        from charset_normalizer import from_bytes

        path = self._resolve_path(name)
        if not path.is_file():
            raise InvalidDataError(f"The file {name} does not exist in {self._root}.")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InvalidDataError(f"{name} is larger than {MAX_FILE_BYTES:,} bytes.")
        if (text := from_bytes(path.read_bytes()).best()) is None:
            raise InvalidDataError(f"{name} is not a text file.")
        return str(text)

    def read_facts(self, name: str) -> list[CitableFact]:
        if self.is_note(name):
            raise InvalidDataError(
                f"{name} is a note written by the Maker and cannot be used as a source of facts."
            )
        if name.lower().endswith((".csv", ".tsv")):
            return quotes.build_table_quotes(self.read_file(name), f"file {name}", name)
        by_line = not name.lower().endswith((".txt", ".md"))
        return quotes.build_text_quotes(self.read_file(name), f"file {name}", name, by_line=by_line)

    def validate_note(self, name: str, text: str) -> None:
        """Validate a note and create its parent directory, so that a later write succeeds."""
        if not self.is_note(name):
            raise InvalidDataError(f"Files can be written only under {NOTES_DIRECTORY}/.")
        if len(text.encode()) > MAX_FILE_BYTES:
            raise InvalidDataError(f"A note must not exceed {MAX_FILE_BYTES:,} bytes.")
        if (path := self._resolve_path(name)).is_dir():
            raise InvalidDataError(f"{name} is a directory.")
        path.parent.mkdir(parents=True, exist_ok=True)

    def write_note(self, name: str, text: str) -> None:
        self.validate_note(name, text)
        write_atomically(self._resolve_path(name), text.encode())

    def _resolve_path(self, name: str) -> Path:
        if "\0" in name or not (path := (self._root / name).resolve()).is_relative_to(self._root):
            raise InvalidDataError(f"{name!r} is outside the job directory.")
        return path
