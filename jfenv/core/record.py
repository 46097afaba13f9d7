"""JSON records that are checked when they are read."""

import json
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from jfenv.core.files import read_text, write_text
from jfenv.errors import InputError


def first_problem(error: ValidationError) -> str:
    """One line that names the first field at fault."""
    problem = error.errors()[0]
    message = problem["msg"].removeprefix("Value error, ")
    where = ".".join(str(step) for step in problem["loc"])
    return f"{where}: {message[0].lower()}{message[1:]}" if where else message


class Record(BaseModel):
    """Frozen data that is saved as JSON, where a number that is not finite is null."""

    model_config = ConfigDict(frozen=True, arbitrary_types_allowed=True, defer_build=True)

    def as_dict(self) -> dict[str, Any]:
        """As JSON values."""
        return json.loads(self.model_dump_json())

    def save(self, path: str | Path) -> None:
        write_text(Path(path), self.model_dump_json(indent=1) + "\n")

    @classmethod
    def load(cls, path: str | Path) -> Self:
        return cls.parse(read_text(Path(path)), path)

    @classmethod
    def parse(cls, text: str, origin: object) -> Self:
        try:
            return cls.model_validate_json(text)
        except ValidationError as error:
            kind = cls.__name__.lower()
            raise InputError(f"{origin} is not a jfenv {kind} file: {first_problem(error)}") from None


class Indexable(Record):
    """Also readable as the JSON that it is saved as: `record["key"]`."""

    def __getitem__(self, key: str) -> Any:
        return json.loads(self.model_dump_json(include={key}))[key]

    def __contains__(self, key: str) -> bool:
        return key in type(self).model_fields
