"""The bank: a folder of domain files, with earlier versions kept beside them."""

import fcntl
import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from adaptive_depth_ros.bank.domain import SUFFIX, Domain, read_domain
from adaptive_depth_ros.bank.names import check_name
from adaptive_depth_ros.errors import ModelError, OtherEncoderError
from adaptive_depth_ros.files import staged, write_atomically
from adaptive_depth_ros.networks.dinov2.sizes import SMALL

MAX_DOMAINS = 256
_Stamp = tuple[int, int, int]


@dataclass(frozen=True)
class Contents:
    """What a bank held when it was read."""

    domains: dict[str, Domain] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)
    """What is wrong with each file that cannot be read."""
    foreign: dict[str, str] = field(default_factory=dict)
    """Whose each domain is that another model keeps in the same bank."""
    stamps: dict[str, _Stamp] = field(default_factory=dict)

    @property
    def digest(self) -> str:
        """Equal on two robots exactly when they use the same domains."""
        listing = sorted((name, domain.digest) for name, domain in self.domains.items())
        return hashlib.sha256(repr(listing).encode()).hexdigest()[:12]


@dataclass(frozen=True)
class Bank:
    """Readers need no lock, because every change is one rename."""

    folder: Path
    encoder_sha256: str = SMALL.sha256

    def path(self, name: str) -> Path:
        """Where the domain called `name` is, or would be."""
        return self.folder / (check_name(name) + SUFFIX)

    def stamps(self) -> dict[str, _Stamp]:
        """A cheap fingerprint of each file, to notice changes by."""
        try:
            entries = [
                e for e in os.scandir(self.folder) if e.name.endswith(SUFFIX) and e.is_file()
            ]
            stats = {e.name.removesuffix(SUFFIX): e.stat() for e in entries if e.name[0] != "."}
        except FileNotFoundError:
            return self.stamps() if self.folder.is_dir() else {}
        except OSError as error:
            raise ModelError(f"cannot read the bank {self.folder}: {error.strerror}") from error
        if len(stats) > MAX_DOMAINS:
            raise ModelError(
                f"the bank {self.folder} holds {len(stats)} domains; the limit is {MAX_DOMAINS}"
            )
        return {name: (s.st_ino, s.st_size, s.st_mtime_ns) for name, s in sorted(stats.items())}

    def read(self, previous: Contents | None = None) -> Contents:
        """Read what has changed since `previous`. A file that fails keeps its previous version."""
        previous = previous or Contents()
        contents = Contents(stamps=self.stamps())
        for name, stamp in contents.stamps.items():
            if name in previous.domains:
                contents.domains[name] = previous.domains[name]
            is_unchanged = previous.stamps.get(name) == stamp
            if is_unchanged and name in previous.foreign:
                contents.foreign[name] = previous.foreign[name]
            elif not is_unchanged or name in previous.problems:
                try:
                    contents.domains[name] = read_domain(self.path(name), self.encoder_sha256)
                except OtherEncoderError as error:
                    contents.domains.pop(name, None)
                    contents.foreign[name] = str(error)
                except ModelError as error:
                    contents.problems[name] = str(error)
        return contents

    def versions(self, name: str) -> list[Path]:
        """The earlier versions of a domain, oldest first."""
        return sorted(self._history(name).glob("[0-9]" * 6 + SUFFIX))

    def check_writable(self, name: str) -> None:
        """Fail now if `add` could not write a domain of this name."""
        with self._writing():
            self._check_own(name)

    def _check_own(self, name: str) -> None:
        try:
            read_domain(self.path(name), self.encoder_sha256)
        except OtherEncoderError as error:
            raise ModelError(f"{error}; choose another name, or remove that domain") from error
        except ModelError:
            return

    def add(self, domain: Domain, revise: Callable[[Domain], Domain] | None = None) -> Path:
        """Store a domain, keeping any version that it replaces.

        `revise` may change or refuse it, while nobody else can change the bank.
        """
        path = self.path(domain.name)
        with self._writing():
            self._check_own(domain.name)
            domain = revise(domain) if revise else domain
            if len({*self.stamps(), domain.name}) > MAX_DOMAINS:
                raise ModelError(f"the bank {self.folder} is at its limit of {MAX_DOMAINS} domains")
            with staged(path) as draft:
                write_atomically(draft, domain.to_bytes())
                if path.exists():
                    self._keep(domain.name)
        return path

    def remove(self, name: str) -> None:
        """Take a domain out of use. `roll_back` brings it back."""
        if not self.path(name).is_file():
            raise ModelError(
                f"no domain {name!r} in {self.folder}; it has: {', '.join(self.stamps()) or 'none'}"
            )
        with self._writing():
            self.path(name).replace(self._next_version(name))

    def roll_back(self, name: str) -> None:
        """Return to the previous version, or to none. The one undone is set aside, not deleted."""
        with self._writing():
            path, versions = self.path(name), self.versions(name)
            if path.exists():
                data = path.read_bytes()
                undone = f"undone-{hashlib.sha256(data).hexdigest()[:12]}{SUFFIX}"
                write_atomically(self._history(name) / undone, data)
            elif not versions:
                raise ModelError(f"domain {name!r} has no version at all in {self.folder}")
            if versions:
                versions[-1].replace(path)
            else:
                path.unlink()

    def _history(self, name: str) -> Path:
        return self.folder / ".history" / check_name(name)

    def _next_version(self, name: str) -> Path:
        self._history(name).mkdir(parents=True, exist_ok=True)
        number = max((int(path.stem) for path in self.versions(name)), default=0) + 1
        return self._history(name) / f"{number:06d}{SUFFIX}"

    def _keep(self, name: str) -> None:
        current, versions = self.path(name).read_bytes(), self.versions(name)
        # A write that was killed after this step has kept the same version already.
        if not versions or versions[-1].read_bytes() != current:
            write_atomically(self._next_version(name), current)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with (self.folder / ".lock").open("a") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                yield
        except OSError as error:
            raise ModelError(f"cannot write to the bank {self.folder}: {error.strerror}") from error
