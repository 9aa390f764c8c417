"""Compares Fissure's gradients and losses with eager's, in f32. See docs/measurements.md."""

import argparse
from typing import Any

import models
import torch

STEPS = 50
BATCH = 4


def gradient(task: models.Task, model: Any) -> torch.Tensor:
    """Of all parameters, as one vector."""
    gradients = torch.autograd.grad(task.loss(model), list(task.model.parameters()))
    return torch.cat([x.double().flatten() for x in gradients])


def losses(task: models.Task, model: Any) -> torch.Tensor:
    optimizer = torch.optim.SGD(task.model.parameters(), lr=1e-3)
    history = []
    for _ in range(STEPS):
        loss = task.loss(model)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        history.append(loss.detach())
    return torch.stack(history).double()


def compare(name: str, setup: models.Setup, dtype: torch.dtype) -> str:
    exact, eager, ours = (models.make(name, setup) for _ in range(3))
    compiled = torch.compile(ours.model.to(dtype), backend="fissure")
    truth = gradient(exact, exact.model.double())
    errors = [
        ((gradient(task, model) - truth).norm() / truth.norm()).item()
        for task, model in ((eager, eager.model.to(dtype)), (ours, compiled))
    ]
    wanted, got = losses(eager, eager.model), losses(ours, compiled)
    control = losses(exact, exact.model)
    return (
        f"| {name} | {errors[0]:.2e} | {errors[1]:.2e} | {wanted[0]:.4f} | {wanted[-1]:.4f} "
        f"| {got[-1]:.4f} | {(got - wanted).abs().max():.1e} "
        f"| {(control - wanted).abs().max():.1e} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=models.MODELS, default=list(models.MODELS))
    parser.add_argument("--simulator", action="store_true", help="tiny models on the CPU")
    parser.add_argument("--f64", action="store_true", help="train in f64, where rounding is slight")
    arguments = parser.parse_args()
    if not arguments.simulator and not torch.cuda.is_available():
        parser.error("there is no GPU; --simulator runs tiny models on the CPU")
    torch.backends.cudnn.allow_tf32 = False
    device = "cpu" if arguments.simulator else "cuda"
    setup = models.Setup(device, tiny=arguments.simulator, dropout=False, batch=BATCH)
    print(
        "| model | eager's error | Fissure's | first loss | eager's last | Fissure's | worst gap "
        "| eager's from f64 |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for name in arguments.models:
        print(compare(name, setup, torch.float64 if arguments.f64 else torch.float32), flush=True)


if __name__ == "__main__":
    main()
