"""Outputs that appear whole or not at all, and never replace an input or another run's results unasked."""

import filecmp
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from techrep.errors import InputError, TechrepError, first_few

OWNER_FILE = ".techrep.json"
SUMMARY_FILE = "summary.json"
_PARTIAL = ".partial-"


def write_json(content: Any, path: Path) -> None:
    """Write JSON, taking NumPy values and paths as they come."""
    text = json.dumps(content, indent=2, default=lambda item: item.tolist() if hasattr(item, "tolist") else str(item))
    # NaN is not JSON, and strict readers refuse it.
    plain = json.loads(text, parse_constant=lambda _: None)
    path.write_text(json.dumps(plain, indent=2) + "\n", encoding="utf-8")


def protect_inputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse an output that is an input, or a folder that holds one."""
    sources = [source.resolve() for source in inputs]
    for output in outputs:
        if any(source.is_relative_to(output.resolve()) for source in sources):
            raise InputError(f"{output}: writing here would overwrite an input. Choose another output path.")


@contextmanager
def atomic_path(path: Path, *, overwrite: bool = True) -> Iterator[Path]:
    """Yield a scratch path for a file or folder, which takes the name `path` once it is whole.

    Without `overwrite`, only an identical file may be there already.
    """
    scratch = path.with_name(f"{_PARTIAL}{os.getpid()}-{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        if path.exists() and not overwrite and not filecmp.cmp(scratch, path, shallow=False):
            raise already_there(path)
        _move(scratch, path)
    except OSError as error:
        raise _cannot_write(path, error) from error
    finally:
        _remove(scratch)


def already_there(path: Path) -> InputError:
    return InputError(f"{path} already exists and is not from this same run. Choose another path, or pass --overwrite.")


@dataclass(frozen=True)
class ResultFolder:
    """The output folder of one run. Making one checks, before any long work, that the run may write there.

    `run` is the run's fingerprint: a run may always replace its own files. `names` are the files it may write.
    Chunks of one run can fill a `shared` folder, one after another or at once. Files named in `keeps` stay as
    they are.
    """

    path: Path
    run: str
    names: tuple[str, ...]
    inputs: tuple[Path, ...] = ()
    overwrite: bool = False
    shared: bool = False
    keeps: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file, and the output needs a folder.")
        self._check(self.names)

    @contextmanager
    def publish(self) -> Iterator[Path]:
        """Yield a scratch folder, whose files move in when all are written. summary.json arrives last."""
        created = not self.path.exists()
        scratch = self.path / f"{_PARTIAL}{os.getpid()}"
        try:
            for abandoned in [scratch] if self.shared else self.path.glob(f"{_PARTIAL}*"):
                _remove(abandoned)
            scratch.mkdir(parents=True)
            yield scratch
            for name in self.keeps:
                _remove(scratch / name)
            names = sorted((item.name for item in scratch.iterdir()), key=lambda name: (name == SUMMARY_FILE, name))
            self._check(names)
            before = self._owner()
            kept = before["files"] if self.shared and before["run"] == self.run else []
            for outdated in [] if kept else before["files"]:
                _remove(self.path / Path(outdated).name)
            with atomic_path(self.path / OWNER_FILE) as owner:
                write_json({"run": self.run, "files": list(dict.fromkeys([*kept, *names]))}, owner)
            for name in names:
                _move(scratch / name, self.path / name)
        except OSError as error:
            raise _cannot_write(self.path, error) from error
        finally:
            _remove(scratch)
            if created:
                with suppress(OSError):
                    self.path.rmdir()

    def _owner(self) -> dict[str, Any]:
        record = self.path / OWNER_FILE
        owner = json.loads(record.read_text(encoding="utf-8")) if record.exists() else {"run": None, "files": []}
        return owner | {"files": [name for name in owner["files"] if name not in self.keeps]}

    def _check(self, names: Iterable[str]) -> None:
        owner = self._owner()
        paths = (self.path / name for name in sorted({*names, *owner["files"]} - set(self.keeps)))
        replaced = [path for path in paths if path.exists()]
        protect_inputs(replaced, self.inputs)
        if replaced and owner["run"] != self.run and not self.overwrite:
            raise InputError(
                f"{self.path} holds results of another run ({first_few(path.name for path in replaced)}). "
                "Choose another folder, or pass --overwrite."
            )


def _move(scratch: Path, path: Path) -> None:
    if scratch.is_dir():
        _remove(path)
    else:
        # Otherwise a crash of the machine can leave the new name on an empty file.
        with scratch.open("rb") as stream:
            os.fsync(stream.fileno())
    scratch.replace(path)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        with suppress(FileNotFoundError, NotADirectoryError):
            path.unlink()


def _cannot_write(path: Path, error: OSError) -> TechrepError:
    return TechrepError(f"{path}: cannot write: {os.strerror(error.errno) if error.errno else error}.")
