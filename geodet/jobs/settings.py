"""What a server lets its jobs read and do."""

from pathlib import Path
from typing import Any

from pydantic import DirectoryPath, Field, field_validator

from geodet.config import Settings
from geodet.hrefs import refuse_url_as_out


class JobSettings(Settings):
    folder: Path = Path("geodet-out")
    roots: list[DirectoryPath] = Field([])
    """Folders whose files jobs may name."""
    sources: list[str] = Field([])
    """URL prefixes that jobs may fetch."""
    max_upload_gb: float = Field(20, gt=0)
    max_gigapixels: float = Field(20, gt=0)
    max_queued_jobs: int = Field(100, ge=1)
    run: dict[str, Any] = Field({})
    """Run settings for every job: model, grader, workers, device, scheduler and its TLS files."""

    @field_validator("folder")
    @classmethod
    def _refuse_url(cls, folder: Path) -> Path:
        refuse_url_as_out(folder, "the results folder")
        return folder
