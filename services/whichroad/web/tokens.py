"""Who may do what. Tokens are signed, not stored, so replicas that share one secret agree on them."""

import base64
import hashlib
import hmac
import logging
import os
import secrets
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Literal, Self

import msgspec
from filelock import FileLock

from whichroad.errors import InputError
from whichroad.messages.observations import spellings

TOKEN_FILE = "operator-token"
REVOCATIONS_FILE = "revoked.json"
REVOCATIONS_CHECK_S = 1.0
_SIGNATURE_BYTES = 15

log = logging.getLogger(__name__)


class Role(StrEnum):
    """A signed token starts with its role's first letter."""

    OPERATOR = "operator"  # everything
    VEHICLE = "vehicle"  # writes the one vehicle that it names
    FLEET = "fleet"  # writes any vehicle and reads nothing
    MATCH = "match"  # calls the OSRM endpoint, which stores nothing


_SIGNED_ROLES = {role[0]: role for role in Role if role is not Role.OPERATOR}


@dataclass(frozen=True)
class Holder:
    role: Role
    name: str = ""


class _RevocationsFile(msgspec.Struct):
    version: Literal[1]
    revoked_ms: dict[str, int]


class Revocations:
    """Names, each with the time up to which its tokens are void: those of a file, and those that are shared.

    A change to the file applies within a second.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.share: Callable[[str, int], None] | None = None  # stores one for every gateway
        self._shared_ms: dict[str, int] = {}
        self._revoked_ms = self._read()
        self._checked_s = time.monotonic()

    def revoked_ms(self, name: str) -> int:
        return max(known.get(it, 0) for known in (self._in_file(), self._shared_ms) for it in spellings(name))

    def revoke(self, name: str) -> int:
        """Void every token issued so far under `name`, and say up to when. One issued afterwards works."""
        up_to_ms = max(time.time_ns() // 1_000_000, self.revoked_ms(name) + 1)
        (self.share or self._write)(name, up_to_ms)
        return up_to_ms

    def learn(self, name: str, up_to_ms: int) -> None:
        self._shared_ms[name] = max(self._shared_ms.get(name, 0), up_to_ms)

    def unshared(self) -> dict[str, int]:
        return {name: ms for name, ms in self._in_file().items() if ms > self._shared_ms.get(name, 0)}

    def _in_file(self) -> dict[str, int]:
        if time.monotonic() - self._checked_s >= REVOCATIONS_CHECK_S:
            self._checked_s = time.monotonic()
            try:
                self._revoked_ms = self._read()
            except (InputError, OSError) as error:
                log.error("Keeping the revocations last read: %s", error)
        return self._revoked_ms

    def _write(self, name: str, up_to_ms: int) -> None:
        with FileLock(self.path.with_suffix(".lock")):
            revoked_ms = self._read() | {name: up_to_ms}
            _staged(self.path, msgspec.json.encode(_RevocationsFile(1, revoked_ms)), 0o644).replace(self.path)
            _sync_folder(self.path.parent)
            self._revoked_ms = revoked_ms

    def _read(self) -> dict[str, int]:
        try:
            return msgspec.json.decode(self.path.read_bytes(), type=_RevocationsFile).revoked_ms
        except FileNotFoundError:
            return {}
        except msgspec.DecodeError as error:
            raise InputError(
                f"{self.path}: not a list of revoked tokens of version 1 ({error}); restore it from a copy"
            ) from error


class Tokens:
    """Issues and checks tokens. All but the operator's read `<role><name>.<issued>.<signature>`."""

    def __init__(self, operator: str, source: str, revocations: Revocations, signing_key: str | None) -> None:
        self.operator, self.source = operator, source
        self.revocations = revocations
        # Stretched, since anyone who holds a vehicle's token can test guesses at the secret offline.
        secret = (signing_key or operator).encode()
        self._key = hashlib.scrypt(secret, salt=b"whichroad tokens 1", n=2**14, r=8, p=1, dklen=32)

    @classmethod
    def open(cls, folder: Path, operator: str | None = None, signing_key: str | None = None) -> Self:
        """The tokens of a data folder. Without `operator`, its token file is read, or made on first use."""
        given = (operator or "").strip()
        operator, source = (
            given or _stored_token(folder / TOKEN_FILE),
            "WHICHROAD_TOKEN" if given else folder / TOKEN_FILE,
        )
        if not (operator.isascii() and operator.isprintable()):
            raise InputError("WHICHROAD_TOKEN: an HTTP header cannot carry it; use only printable ASCII")
        return cls(operator, str(source), Revocations(folder / REVOCATIONS_FILE), signing_key)

    @classmethod
    def from_environment(cls, folder: Path, *, create: bool = True) -> Self:
        """Secrets have no flags, which keeps them out of the process list."""
        operator = os.environ.get("WHICHROAD_TOKEN")
        if not (create or operator or (folder / TOKEN_FILE).exists()):
            raise InputError(f"{folder}: it holds no token; give the server's --data, or set WHICHROAD_TOKEN")
        return cls.open(folder, operator, os.environ.get("WHICHROAD_SIGNING_KEY"))

    def issue(self, role: Role, name: str) -> str:
        issued_ms = max(time.time_ns() // 1_000_000, self.revocations.revoked_ms(name) + 1)
        claim = f"{role[0]}{_url_safe(name.encode())}.{issued_ms:x}"
        return f"{claim}.{self._signature(claim)}"

    def holder(self, token: str) -> Holder | None:
        """Whose token this is, or None if it is forged or revoked."""
        holder, is_revoked = self.issued_to(token)
        return None if is_revoked else holder

    def issued_to(self, token: str) -> tuple[Holder | None, bool]:
        """Whose token this is or was, and whether it is revoked."""
        if not token.isascii():
            return None, False
        if hmac.compare_digest(token, self.operator):
            return Holder(Role.OPERATOR), False
        claim, _, signature = token.rpartition(".")
        if not hmac.compare_digest(signature, self._signature(claim)):
            return None, False
        encoded_name, issued = claim[1:].split(".")
        name = base64.urlsafe_b64decode(encoded_name + "==").decode()
        return Holder(_SIGNED_ROLES[claim[0]], name), int(issued, 16) <= self.revocations.revoked_ms(name)

    def _signature(self, claim: str) -> str:
        return _url_safe(hmac.digest(self._key, claim.encode(), "sha256")[:_SIGNATURE_BYTES])


def _url_safe(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def _stored_token(path: Path) -> str:
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        staged = _staged(path, f"{secrets.token_hex(20)}\n".encode(), 0o600)
        try:
            path.hardlink_to(staged)  # unlike a rename, this fails if a replica got there first
        except FileExistsError:
            pass
        finally:
            staged.unlink()
    if token := path.read_text(errors="replace").strip():
        return token
    raise InputError(f"{path}: it is empty; restore it, or delete it for a new token, which voids all others")


def _staged(path: Path, content: bytes, mode: int) -> Path:
    """A file beside `path` with `content` safely on disk, ready to take its place."""
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=f".{path.name}.", delete=False) as file:
        Path(file.name).chmod(mode)
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    return Path(file.name)


def _sync_folder(folder: Path) -> None:
    """Makes a rename in it outlast a power cut. Windows cannot open a folder."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
