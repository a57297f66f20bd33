"""The folder of a training run, which is a complete bundle."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from custom_nets.bundle.code import CARRIES_CODE, code_files
from custom_nets.bundle.metadata import trained_metadata
from custom_nets.bundle.model_card import trained_card
from custom_nets.io.bundle_files import CARD, LICENCE, METADATA, WEIGHTS, read_metadata
from custom_nets.io.checkpoint import Checkpoint
from custom_nets.io.outputs import Outputs
from custom_nets.io.record import RECORDS, Source, record_path
from custom_nets.io.tables import write_json
from custom_nets.utils.conventions import LithosegError

BEST, LAST, RESUME, HISTORY = "model.pt", "model_last.pt", "resume.pt", "training.json"
CURVE, EVENTS = "learning_curve.png", "tensorboard"

_NAME = "+training"  # No scan's results are likely to have it.


class RunFolder(Outputs):
    """The `Outputs` of a run. Entering fails if a model is there unasked, or a file of the user's is in the way.

    Args:
        template: the bundle whose configs and licence make the folder a bundle too.
        settings: what tells this run's files from an earlier one's.
    """

    def __init__(self, folder: Path, template: Path | None, settings: object, overwrite: bool) -> None:
        super().__init__(folder, _NAME, Source("another run"), settings, overwrite, wait=False)
        self.template = template

    def __enter__(self) -> RunFolder:
        super().__enter__()
        try:
            models = [path for name in (BEST, LAST, WEIGHTS, RESUME) if (path := self.folder / name).exists()]
            if models and not self.overwrite:
                go_on = "--resume true or " if (self.folder / RESUME).exists() else ""
                raise LithosegError(
                    f"{models[0]}: a model is already there; choose another folder, or add {go_on}--overwrite true."
                )
            self._own_card = bool(models) or not self.reason_to_keep(CARD)
            self._copied = self._files_to_copy(self.template) if self.template else {}
            self.claim([HISTORY, CURVE, *self._copied])
        except BaseException:
            self.__exit__()
            raise
        self.overwrite = True  # A file that is edited during the run is set aside, and does not stop the run.
        return self

    def write_best(self, weights: bytes) -> None:
        """Writes ``model.pt``, and the bundle around it."""
        self.write(BEST, weights)
        if not self.template:
            return
        model = Checkpoint(self.folder / BEST, weights, {}).model()
        metadata = trained_metadata(read_metadata(self.template), model, weights)
        with self.writing(METADATA) as path:
            write_json(path, metadata | ({CARRIES_CODE: True} if self._carries_code(self.template) else {}))
        files = {name: content for name, content in self._copied.items() if name != METADATA} | {WEIGHTS: weights}
        if self._own_card:
            files[CARD] = trained_card(metadata, model.job)
        if (self.template / LICENCE).is_file() and not self.reason_to_keep(LICENCE):
            files[LICENCE] = (self.template / LICENCE).read_bytes()
        for name, content in files.items():
            self.write(name, content)

    def _carries_code(self, template: Path) -> bool:
        """A run from a packed bundle does, since lithoseg may not be installed. So does one that replaces it."""
        return any(read_metadata(bundle).get(CARRIES_CODE) for bundle in (template, self.folder))

    def _files_to_copy(self, template: Path) -> dict[str, bytes]:
        configs = (path for path in sorted((template / "configs").glob("*")) if path.suffix in (".json", ".conf"))
        files = {f"configs/{path.name}": path.read_bytes() for path in configs}
        return files | (code_files() if self._carries_code(template) else {})


def remove_run(folder: Path) -> None:
    """Deletes what a run wrote and nobody has changed, and the folder if nothing else is in it."""
    if folder.is_symlink() or not record_path(folder, _NAME).is_file():
        return
    with RunFolder(folder, None, None, overwrite=True) as run:
        run.remove(run.record.files)
    for path in (*(folder / EVENTS).glob("events.out.*"), *(folder / RECORDS).glob(f"{_NAME}.*")):
        path.unlink()
    for path in (*sorted(folder.glob("**/"), reverse=True), folder):
        with suppress(OSError):
            path.rmdir()
