"""The Hub client's failures, as sentences."""

from collections.abc import Iterator
from contextlib import contextmanager

from huggingface_hub import errors
from huggingface_hub.utils import httpx

from diffsurf.errors import InputError

_LOG_IN = "run `hf auth login`, or set HF_TOKEN"


@contextmanager
def explained(repo_id: str) -> Iterator[None]:
    try:
        yield
    except errors.HFValidationError:
        raise InputError(f"'{repo_id}' is not a Hub id, which has the form OWNER/NAME") from None
    except errors.GatedRepoError as error:
        raise InputError(f"{repo_id} is gated: ask for access on its page, then {_LOG_IN}") from error
    except errors.RepositoryNotFoundError as error:
        raise InputError(
            f"no model '{repo_id}': there is no such folder, and the Hub shows no such repository. "
            f"If it is private, {_LOG_IN}"
        ) from error
    except errors.RevisionNotFoundError as error:
        raise InputError(f"{repo_id} has no such branch, tag or commit") from error
    except errors.LocalEntryNotFoundError as error:
        raise InputError(
            f"no model '{repo_id}': there is no such folder, it is not in the cache, "
            "and the Hub is switched off or cannot be reached"
        ) from error
    except errors.HfHubHTTPError as error:
        status = error.response.status_code
        advice = f". It needs a token that allows this: {_LOG_IN}" if status in (401, 403) else ""
        reason = (error.server_message or error.response.reason_phrase).rstrip(".")
        raise InputError(f"the Hub refused the request for {repo_id} ({status}: {reason}){advice}") from error
    except errors.OfflineModeIsEnabled as error:
        raise InputError(f"cannot reach {repo_id} while HF_HUB_OFFLINE is set") from error
    except httpx.TransportError as error:
        raise ConnectionError(f"cannot reach the Hub: {error}") from error
    except RuntimeError as error:
        if not isinstance(error.__cause__, httpx.HTTPError):  # how the client wraps a large file's failure
            raise
        with explained(repo_id):
            raise error.__cause__ from None
