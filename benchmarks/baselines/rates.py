"""Training steps and DINOv2's features per second."""

import generated
import torch
from processes import rate

from baselines import loop
from baselines.gan import Gan
from baselines.temporal import Classifier, Sorter
from ssst_jax.recipes.paper.config import PaperConfig

_BATCHES = {"cpu": (1, 2, 4, 8, 16, 32), "gpu": (64, 128, 256, 512)}
_STAGES = {
    "gan": Gan,
    "sorter": Sorter,
    "classifier": lambda settings: Classifier(
        settings, generated.PHASE_COUNT, generated.FOLD_COUNT
    ),
}


def steps(
    device: str, name: str, precision: str, width: int, frames: int, seconds: float, compiled: bool
) -> float:
    settings = PaperConfig(width=width, precision=precision).values()
    settings["input_size"] = generated.COMPONENTS
    rows, sampler = generated.examples(name, frames, settings["context"])
    table = torch.from_numpy(rows).to(loop.use(device))
    stage = _STAGES[name](settings)
    trainer = loop.Trainer(stage, table, sampler, settings["batch_size"], compiled)
    return rate(lambda: trainer.take(trainer.steps_per_log), seconds)


def features(device: str, precision: str, seconds: float, compiled: bool) -> float:
    """The rate at the batch size that does best in a short eager trial."""
    from baselines import vit

    encoder = vit.Encoder(None, precision, loop.use(device))
    queued = 1 if device == "cpu" else 16  # Batches, so that copying overlaps the GPU's work.

    def timed(batch: int, seconds: float) -> float:
        frames = generated.frames(batch, vit.IMAGE_SIZE)
        return rate(lambda: len(torch.cat([encoder(frames) for _ in range(queued)]).cpu()), seconds)

    best = max(_BATCHES[device], key=lambda batch: timed(batch, seconds / 5))
    if compiled:
        encoder.network.compile(dynamic=False, options={"freezing": True})
    return timed(best, seconds)
