"""A library as one model sees it: a prototype for each enrolled source."""

import itertools
import shlex
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import replace
from functools import cached_property

import numpy as np

from trace_cli.library.contents import Contents, digest_of
from trace_cli.library.database import LibraryError
from trace_cli.library.store import Library, Store
from trace_cli.library.vectors import holds_numbers, packed, unpacked
from trace_cli.model.folder import Model
from trace_cli.model.interface import ENROLLED_CONDITIONS
from trace_cli.model.settings import Source
from trace_cli.verdicts.tracer import Enrolled

Progress = Callable[[int, int], None]  # clips done, and clips in all


class References:
    """A clip that is new to the model, or whose profile is damaged, is embedded from its stored speech."""

    def __init__(self, library: Library, model: Model, progress: Progress | None = None) -> None:
        self.library, self.model = library, model
        self._held: dict[str, bytes] = {}
        self._mended: dict[str, bytes] = {}
        self._embed_missing(progress)
        self._fresh: list[tuple[str, str, bytes]] = []
        with library.reading() as store:
            self.contents: Contents = store.contents()
            usable = store.profiled(model.embedding_sha256) | self._held.keys()
            self.owners = {
                clip.sha256: clip.source for clip in self.contents.clips.values() if clip.sha256 in usable
            }
            self.enrolled = self._enrolled(store)
        if self._fresh:
            library.cache(self._save_prototypes)

    def profile(self, sha256: str) -> np.ndarray:
        """Remembered, so that a run's record can still be written if the clip is removed meanwhile."""
        if sha256 not in self._held:
            with self.library.reading() as store:
                self._held[sha256] = packed(self._profile(store, sha256))
        return unpacked(self._held[sha256])

    def _profile(self, store: Store, sha256: str) -> np.ndarray:
        stored = self._held.get(sha256) or store.profiles(sha256).get(self.model.embedding_sha256)
        if stored is None:
            raise self._removed()
        if not holds_numbers(stored) or len(unpacked(stored)) != self._width:
            windows = self._windows(store, sha256)
            (stored,) = dict(self._embedded([sha256], lambda _: windows)).values()
            self._held[sha256] = self._mended[sha256] = stored
        return unpacked(stored)

    @cached_property
    def _width(self) -> int:
        width = self.model.dev.observed.identities.shape[1]
        return self.model.profiles(np.ones((1, len(ENROLLED_CONDITIONS), width))).shape[1]

    def _embed_missing(self, progress: Progress | None) -> None:
        with self.library.reading() as store:
            missing = set(store.unprofiled(self.model.embedding_sha256))
            sources = store.contents().clips_of.values() if missing else ()
        steps = itertools.count(1)

        def advance() -> None:
            if progress:
                progress(next(steps) // 2, len(missing))

        for clips in sources:
            if hashes := [clip.sha256 for clip in clips if clip.sha256 in missing]:
                with closing(self._embedded(hashes, self._read_windows, advance)) as embedded:
                    for sha256, vector in embedded:
                        self._keep(sha256, vector)

    def _embedded(
        self,
        hashes: list[str],
        windows_of: Callable[[str], list[np.ndarray]],
        advance: Callable[[], None] = lambda: None,
    ) -> Generator[tuple[str, bytes]]:
        """Profiles of one source's clips, as `enroll` makes them. Each clip takes two steps of `advance`."""
        from trace_cli.library import profiles  # brings SciPy, which a scan can do without

        model, identities = self.model, {}
        with closing(
            model.branches.map(lambda h: profiles.identity_of(model, windows_of(h)), hashes)
        ) as clean:
            for sha256, identity in zip(hashes, clean, strict=True):
                identities[sha256] = identity
                advance()
        with closing(profiles.profile_clips(model, identities, windows_of)) as embedded:
            for sha256, profile in embedded:
                yield sha256, packed(profile)
                advance()

    def _read_windows(self, sha256: str) -> list[np.ndarray]:
        with self.library.reading() as store:
            return self._windows(store, sha256)

    def _windows(self, store: Store, sha256: str) -> list[np.ndarray]:
        if (windows := store.windows(sha256)) and all(map(holds_numbers, windows)):
            return list(map(unpacked, windows))
        if (clip := store.contents().clips.get(sha256)) is None:
            raise self._removed()
        remove = shlex.join(["tracecli", "sources", "remove", clip.source, "--clip", sha256])
        raise self.library.damaged(f"the clip {clip.file}", f"Run `{remove}`, and enrol it again.")

    def _removed(self) -> LibraryError:
        return LibraryError(
            f"A clip was removed from {self.library.file} while in use. Run the command again."
        )

    def _keep(self, sha256: str, vector: bytes) -> None:
        if not self.library.cache(
            lambda store: store.put_profile(sha256, self.model.embedding_sha256, vector)
        ):
            self._held[sha256] = vector

    def _enrolled(self, store: Store) -> Enrolled:
        sources, human, prototypes = [], [], []
        bundled = {source.name: source for source in self.model.settings.sources}
        for name, reference in self.contents.sources.items():
            if clips := [clip.sha256 for clip in self.contents.clips_of[name] if clip.sha256 in self.owners]:
                # More clips of a bundled source keep its labels.
                twin = bundled.get(name) or Source.of(name, architecture=reference.architecture)
                architecture, dataset = (
                    reference.architecture or twin.architecture,
                    reference.dataset or twin.dataset,
                )
                sources.append(replace(twin, architecture=architecture, dataset=dataset, clips=len(clips)))
                human.append(reference.human)
                prototypes.append(self._prototype(store, name, clips))
        return Enrolled(sources, np.array(human), np.stack(prototypes)) if sources else Enrolled.none()

    def _prototype(self, store: Store, name: str, clips: list[str]) -> np.ndarray:
        digest = digest_of(clips)
        if (stored := store.prototype(name, self.model.embedding_sha256, digest)) is None:
            total = sum((self._profile(store, sha256) for sha256 in clips), np.zeros(self._width))
            stored = packed(total / len(clips))
            self._fresh.append((name, digest, stored))
        return unpacked(stored)

    def _save_prototypes(self, store: Store) -> None:
        # A clip that was erased meanwhile must not come back inside a mean.
        if store.contents().clips.keys() >= self.owners.keys():
            for sha256, vector in self._mended.items():
                store.put_profile(sha256, self.model.embedding_sha256, vector)
            for name, digest, vector in self._fresh:
                store.put_prototype(name, self.model.embedding_sha256, digest, vector)
        self._fresh.clear()


def leaving_out(enrolled: Enrolled, name: str, profile: np.ndarray) -> Enrolled:
    """Without one clip of a source, and without the source if that was its only clip."""
    sources, row = list(enrolled.sources), [source.name for source in enrolled.sources].index(name)
    count = sources[row].clips
    if count == 1:
        del sources[row]
        return Enrolled(sources, np.delete(enrolled.human, row), np.delete(enrolled.prototypes, row, axis=0))
    sources[row] = replace(sources[row], clips=count - 1)
    prototypes = enrolled.prototypes.copy()
    prototypes[row] = (count * prototypes[row] - profile) / (count - 1)
    return Enrolled(sources, enrolled.human, prototypes)
