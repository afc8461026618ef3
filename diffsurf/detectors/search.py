"""How a proposing network and a landmark network together find everyone in a photo."""

import math
import statistics
from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np
from PIL import Image

from diffsurf.detectors.interface import Box, Detection
from diffsurf.detectors.runtime import View

_LEVELS = 3
# Every square searched is another chance of a false alarm, so those after the first must be surer.
_LEAST_SCORE_IN_A_TILE = 0.8
_BOX_MARGIN = 1.25
_SAME_SUBJECT = 0.15  # two detections nearer than this share of their size


class Searcher(ABC):
    # How near two looks must be to confirm each other, as a share of the subject's size.
    agreement = 0.03

    @abstractmethod
    def propose(self, photo: Image.Image, searched: View) -> Iterator[tuple[float, View]]:
        """Where subjects seem to be in a square of the photo, each with a score."""

    @abstractmethod
    def look(self, photo: Image.Image, view: View) -> tuple[Detection, View] | None:
        """The subject in the view, and the view that would have framed it best."""

    def __call__(self, photo: Image.Image, box: Box | None = None) -> Iterator[Detection]:
        if box is not None:
            yield from self._in_box(photo, box)
            return
        found: list[Detection] = []
        for index, searched in enumerate(_squares(Box(0, 0, *photo.size))):
            for view in self._candidates(photo, searched, _LEAST_SCORE_IN_A_TILE if index else 0):
                subject = self._examine(photo, view, must_agree=index > 0)
                if subject is not None and all(subject.distance(other) > _SAME_SUBJECT for other in found):
                    found.append(subject)
                    yield subject

    def _in_box(self, photo: Image.Image, box: Box) -> list[Detection]:
        # Proposals rest on the face, so the box itself is tried too: it finds people seen from behind.
        around = View.around(box, _BOX_MARGIN)
        views = [*self._candidates(photo, around, 0), around]
        return box.best_of(filter(None, (self._examine(photo, view) for view in views)))

    def _candidates(self, photo: Image.Image, searched: View, least_score: float) -> list[View]:
        """The largest and surest first."""
        proposals = sorted(self.propose(photo, searched), key=lambda pair: -(pair[0] ** 2) * pair[1].side)
        return [view for score, view in proposals if score >= least_score]

    def _examine(self, photo: Image.Image, view: View, must_agree: bool = False) -> Detection | None:
        """Each look is framed by the last, and mirrored so that their errors differ. Two that agree are averaged."""
        looks: list[Detection] = []
        for mirrored in (False, True, False):
            if (result := self.look(photo, view._replace(mirrored=mirrored))) is None:
                return None
            latest, view = result
            alike = [each for each in looks if each.mirrored == latest.mirrored]
            nearest = min(alike, key=latest.distance, default=None)
            if nearest is not None and latest.distance(nearest) < self.agreement:
                keypoints, joints = _mean(latest.keypoints, nearest.keypoints), _mean(latest.joints, nearest.joints)
                return Detection(keypoints, joints, latest.mirrored)
            looks.append(latest)
        usual_side = statistics.mode(each.mirrored for each in looks)
        return None if must_agree else next(each for each in reversed(looks) if each.mirrored == usual_side)


def _squares(box: Box) -> Iterator[View]:
    """The whole box, and then ever smaller overlapping squares, in which small subjects are large enough."""
    for level in range(_LEVELS):
        side = float(box.size.max()) / 2**level
        spare = (box.size - side).clip(0)
        xs, ys = (np.linspace(-each / 2, each / 2, 1 + math.ceil(each / (0.6 * side))) for each in spare)
        for offset in sorted(((x, y) for x in xs for y in ys), key=lambda offset: math.hypot(*offset)):
            yield View(box.centre + offset, side)


def _mean(first: dict[str, np.ndarray], second: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name: (point + second[name]) / 2 for name, point in first.items()}
