"""A search as a person steps through it: the query, the marks and the rounds. Every step can be undone."""

from typing import NamedTuple

from .._core.types import Box, Image
from .hits import Hits
from .index import TextureIndex
from .thumbnails import Thumbnail

_MOST_UNDONE = 50

Verdicts = dict[str, bool]  # whether each marked image is relevant, by path


class Subject(NamedTuple):
    """The image that is searched for."""

    image: Image
    name: str
    preview: Thumbnail


class State(NamedTuple):
    subject: Subject
    box: Box | None
    first: Hits  # before any feedback
    hits: Hits
    rounds: tuple[Verdicts, ...]  # what each added
    ticks: Verdicts  # for the next round

    @property
    def marks(self) -> Verdicts:
        return {path: verdict for marks in (*self.rounds, self.ticks) for path, verdict in marks.items()}


class Session:
    """A step that fails changes nothing."""

    def __init__(self, index: TextureIndex, top: int) -> None:
        self.index, self.top = index, top
        self.state: State | None = None
        self.history: list[State] = []

    def search(self, subject: Subject, box: Box | None) -> None:
        hits = self.index.search(subject.image, box, self.top)
        self._step(State(subject, box, hits, hits, (), {}))

    def show(self, top: int) -> None:
        self.top = top
        if self.state:
            self.state = self.state._replace(hits=self.state.hits.refine(top=top))

    def mark(self, path: str, verdict: bool | None) -> None:
        """Tick an image for the next round or, with None, take back its mark as if it had never been made."""
        state = self.current()
        ticks = {other: each for other, each in state.ticks.items() if other != path}
        if verdict is not None:
            is_new = state._replace(ticks={}).marks.get(path) != verdict
            self.state = state._replace(ticks=ticks | {path: verdict} if is_new else ticks)
        elif any(path in marks for marks in state.rounds):
            rounds = [
                {other: each for other, each in marks.items() if other != path} for marks in state.rounds
            ]
            hits = state.first
            for marks in rounds:
                hits = self._refined(hits, marks)
            self._step(state._replace(hits=hits, rounds=tuple(filter(None, rounds)), ticks=ticks))
        else:
            self.state = state._replace(ticks=ticks)

    def refine(self) -> None:
        if not (state := self.current()).ticks:
            raise ValueError("Tick some more results as relevant or irrelevant first.")
        hits = self._refined(state.hits, state.ticks)
        self._step(state._replace(hits=hits, rounds=(*state.rounds, state.ticks), ticks={}))

    def undo(self) -> None:
        if self.history:
            self.state = self.history.pop()
            self.show(self.top)

    def current(self) -> State:
        if self.state is None:
            raise ValueError("Pick or upload an image first.")
        return self.state

    def _refined(self, hits: Hits, marks: Verdicts) -> Hits:
        good, bad = ([path for path, verdict in marks.items() if verdict == side] for side in (True, False))
        return hits.refine(good, bad, top=self.top)

    def _step(self, state: State) -> None:
        self.history = [*self.history, self.state][-_MOST_UNDONE:] if self.state else []
        self.state = state
