"""The token that keeps other accounts of the computer, and other machines, out of a review."""

import hmac
import os
import secrets
from pathlib import Path

from platformdirs import user_state_path

from ratta._base.errors import first_line
from ratta._base.work import log

_SECRET_BYTES = 32
_TOKEN_DIGITS = 48
_OWNER_ONLY = 0o600


def lasting_token(project_key: str) -> str:
    """Return a token that is the same at each start, so that a restart does not sign open tabs out.

    It comes from a secret of the user's own. The project cannot hold it, as others may read that file.
    """
    try:
        secret = _secret(user_state_path("ratta", appauthor=False) / "review-secret")
    except OSError as error:
        log.warning("The page will need a new token after a restart: %s", first_line(error))
        secret = secrets.token_bytes(_SECRET_BYTES)
    return hmac.new(secret, project_key.encode(), "sha256").hexdigest()[:_TOKEN_DIGITS]


def _secret(path: Path) -> bytes:
    path.parent.mkdir(parents=True, exist_ok=True)
    # Appending lets two first starts race: both then read the bytes of whichever came first.
    with open(path, "a+b", opener=lambda name, flags: os.open(name, flags, _OWNER_ONLY)) as file:
        if file.tell() < _SECRET_BYTES:
            file.write(secrets.token_bytes(_SECRET_BYTES))
        file.seek(0)
        return file.read(_SECRET_BYTES)
