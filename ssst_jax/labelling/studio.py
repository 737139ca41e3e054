"""The project with all of its background work, and what each page is told of them."""

import contextlib
import hashlib
import os
from collections.abc import Iterator, Sequence
from typing import Any

from ssst_jax.labelling import copier, marks
from ssst_jax.labelling.case import Case
from ssst_jax.labelling.decoder import Decoder
from ssst_jax.labelling.encoder import Encoder
from ssst_jax.labelling.final_model import FinalModel
from ssst_jax.labelling.learner import Learner
from ssst_jax.labelling.project import Project
from ssst_jax.labelling.proposal import Proposal
from ssst_jax.labels.phases import CHOLEC80
from ssst_jax.reports.colours import phase_colours
from ssst_jax.reports.recording import review
from ssst_jax.runtime import locks

type Json = dict[str, Any]

_WHY = "Drawn at random. In our tests, choosing by the model's doubt taught it no faster."


class Studio:
    def __init__(
        self, project: Project, encoder: str, image_size: int | None, train_flags: Sequence[str]
    ) -> None:
        self.project, self.final = project, FinalModel(project, train_flags)
        self.encoder = Encoder(project, encoder, image_size, paused=lambda: self.final.is_training)
        self.learner = Learner(project, self.encoder)
        self.copier = copier.Copier(project)
        self._workers = Decoder(project, self.encoder), self.encoder, self.learner, self.copier

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            stack.enter_context(locks.exclusive(self.copier.folder))
            for worker in self._workers:
                stack.enter_context(worker.running())
            stack.callback(self.final.stop)
            yield

    def overview(self) -> Json:
        cases = self.project.cases
        return {
            **self._common(),
            "suggestedPhases": CHOLEC80,
            "videos": [self._summary(case) for case in cases],
            "ready": sum(case.encoded for case in cases),
            "accuracy": self.learner.accuracy,
            "history": self.learner.history,
            "model": self.final.status(),
        }

    def editor(self, case: Case) -> Json:
        """What the editor starts from."""
        identity = hashlib.sha256(os.fsencode(case.file.path.absolute())).hexdigest()[:16]
        return {
            "name": case.name,
            "index": self.project.cases.index(case),
            "identity": identity,
            "fps": self.project.fps,
            "hasOriginal": bool(copier.original(case)),
            **self.update(case, proposal_shown=None),
        }

    def update(self, case: Case, proposal_shown: int | None) -> Json:
        """What may change while the editor is open. A proposal is sent only once."""
        revision, found, fault = case.refresh()
        update = {
            **self._common(besides=case),
            "seconds": case.seconds or 0,
            "revision": revision,
            "labels": marks.to_json(found or (), self.project.phases),
            "readable": found is not None,
            "activity": self._activity(case),
            "fault": fault or case.fault,
            "copied": self.copier.path(case).exists(),
            "copying": self.copier.progress.get(case, 0),
        }
        proposal = self._proposal(case)
        if (number := proposal.number if proposal else 0) != proposal_shown:
            update["proposal"] = proposal and review.proposal(proposal.prediction, proposal.moments)
        return update | {"proposalNumber": number}

    def _common(self, besides: Case | None = None) -> Json:
        case = self.project.suggestion(besides)
        index = case and self.project.cases.index(case)
        return {
            "phases": self.project.phases,
            "colours": phase_colours(self.project.phases),
            "next": case and {"index": index, "name": case.name, "reason": _WHY},
            "faults": [worker.fault for worker in self._workers if worker.fault],
        }

    def _summary(self, case: Case) -> Json:
        proposal, fault = self._proposal(case), case.refresh().fault
        return {
            "name": case.name,
            "seconds": case.seconds,
            "labels": marks.to_json(case.marks, self.project.phases),
            "proposed": proposal.segments if proposal else [],
            "activity": case.activity,
            "fault": fault or case.fault,
        }

    def _activity(self, case: Case) -> str:
        waiting = "" if self.encoder.fault else "Waiting for the model…"
        return case.activity or (self.learner.activity if case.encoded else waiting)

    def _proposal(self, case: Case) -> Proposal | None:
        """One from before the phases were changed is of no use."""
        proposal = case.proposal
        current = proposal and proposal.prediction.timeline.names == self.project.phases
        return proposal if current else None
