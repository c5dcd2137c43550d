"""A wrapper of Kaggle's API client that translates its failures into PipelineErrors."""

import io
import re
import time
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pipeline.utils.errors import PipelineError

SCORE_TIMEOUT_SECONDS = 600
CREDENTIALS_REMEDY = (
    "Create a token at https://www.kaggle.com/settings and set KAGGLE_API_TOKEN, or run: kaggle auth login"
)


MIN_CLIENT_VERSION = (2, 2, 5)


class ScoringError(PipelineError):
    """Kaggle received the file and failed to score it."""


class KaggleClient:
    def __init__(self, competition: str) -> None:
        self.competition = competition
        with self._translate_errors("Authentication"):
            # Older clients exit 0 after a failed upload, and cannot poll for a score.
            if tuple(map(int, re.findall(r"\d+", installed := version("kaggle"))[:3])) < MIN_CLIENT_VERSION:
                raise PipelineError(
                    f"kaggle {installed} is installed, but {'.'.join(map(str, MIN_CLIENT_VERSION))} or newer is "
                    "required. Run: pip install --upgrade kaggle"
                )
            try:
                from kaggle.api.kaggle_api_extended import KaggleApi

                self.api = KaggleApi()
                self.api.authenticate()
            except (SystemExit, NameError):  # the client calls exit(), which IPython does not define
                raise PipelineError(f"No valid Kaggle credentials were found. {CREDENTIALS_REMEDY}") from None

    def download_competition(self, path: Path) -> None:
        """The zip is moved to `path` only after every member passes its checksum."""
        staging_directory = path.parent / ".download"  # the client resumes partial downloads from here
        with self._translate_errors("The download"):
            self.api.competition_download_files(self.competition, str(staging_directory), quiet=False)
        downloaded_path = staging_directory / f"{self.competition}.zip"
        if not _is_valid_zip(downloaded_path):
            downloaded_path.unlink(missing_ok=True)
            raise PipelineError("The downloaded file is corrupt and was deleted. Run make download again.")
        downloaded_path.replace(path)

    def upload_submission(self, path: Path, message: str) -> int:
        """Submit without retrying, and return Kaggle's submission reference."""
        with self._translate_errors("The upload"):
            response = self.api.competition_submit(str(path), message, self.competition, quiet=True)
        if not response.ref:  # the client does not raise when an upload fails
            raise PipelineError("The upload failed, and nothing was submitted. Check your connection, then retry.")
        return int(response.ref)

    def find_submission(self, message: str) -> int | None:
        """The reference of a recent submission with this message."""
        with self._translate_errors("Listing your submissions"):
            submissions = self.api.competition_submissions(self.competition) or []
        return next((int(entry.ref) for entry in submissions if entry.description == message), None)

    def wait_for_score(self, reference: int) -> float:
        deadline, poll_interval = time.monotonic() + SCORE_TIMEOUT_SECONDS, 1.0
        while time.monotonic() < deadline:
            time.sleep(poll_interval)
            poll_interval = min(2 * poll_interval, 30)
            with self._translate_errors("Polling for the score"):
                try:
                    entry = self.api.get_submission(reference)
                except OSError as error:
                    if _get_status_code(error) != 404:
                        raise
                    continue  # a new submission is not visible at once
            if entry.status.name == "ERROR":
                raise ScoringError(
                    f"Kaggle could not score the file: {entry.error_description}. Run make submit to upload it again."
                )
            if entry.status.name == "COMPLETE" and entry.public_score:
                return float(entry.public_score)
        raise PipelineError("Kaggle has no score yet. Run make submit later to fetch it; nothing is uploaded twice.")

    @contextmanager
    def _translate_errors(self, action: str) -> Iterator[None]:
        """The client's output, messages and tracebacks are suppressed, since they can contain signed URLs."""
        try:
            with redirect_stdout(io.StringIO()):
                yield
        except PipelineError:
            raise
        except ImportError:
            raise PipelineError('The package kaggle is not installed. Run: pip install ".[kaggle]"') from None
        except Exception as error:
            if isinstance(error, OSError) and isinstance(error.errno, int):
                raise  # a file system error, not a network error
            status_code, reason = _get_status_code(error), _get_server_message(error)
            url = f"https://www.kaggle.com/competitions/{self.competition}"
            messages = {
                400: f"Kaggle rejected the request{reason}. See {url}/submissions; the daily limit may be reached.",
                401: f"Kaggle rejected your credentials. {CREDENTIALS_REMEDY}",
                403: f"Kaggle denied access{reason}. If you have not accepted the rules, do so at {url}/rules.",
                404: f"Kaggle found nothing at {url}. Check COMPETITION, or retry in a minute.",
                429: "Kaggle is rate-limiting requests. Retry later.",
            }
            if status_code in messages:
                raise PipelineError(messages[status_code]) from None
            raise PipelineError(
                f"{action} failed ({status_code or type(error).__name__}). Check your connection, then retry."
            ) from None


def _get_status_code(error: Exception) -> int:
    return getattr(getattr(error, "response", None), "status_code", 0)


def _get_server_message(error: Any) -> str:
    """The API's explanation in parentheses, without URLs; or an empty string."""
    try:
        body = error.response.json()
        message = body.get("message") or body["error"]["message"]
    except (AttributeError, KeyError, TypeError, ValueError):
        return ""
    return " (" + re.sub(r"https?://\S+", "<url>", str(message))[:300] + ")"


def _is_valid_zip(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except Exception:  # each kind of corruption has its own exception type
        return False
