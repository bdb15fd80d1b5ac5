"""Turn the models that a user names into `Model` objects."""

from collections.abc import Sequence

from pcutils.models.learners import MODELS
from pcutils.models.model import Model
from pcutils.models.responses import CHOICE, REGRESSION


def resolve(model: str | Model, timed: bool) -> Model:
    """Return the model of that name, scoring choices alone unless ``timed``."""
    if not isinstance(model, Model):
        name = str(model).removesuffix("_lapse")
        if name not in MODELS:
            raise ValueError(f"There is no model {model!r}. The models are {list(MODELS)}.")
        model = MODELS[name] if name == model else MODELS[name].with_lapse()
    return model if timed else model.but(response=CHOICE)


def resolve_all(models: str | Model | Sequence[str | Model], timed: bool) -> list[Model]:
    """Resolve the models that a user asks to fit, and give each its own name."""
    listed = [models] if isinstance(models, str | Model) else list(models)
    for model in listed:
        if not timed and isinstance(model, Model) and model.response not in (CHOICE, REGRESSION):
            raise ValueError(
                f"{model.name} has its own model of response times. Name their column in rt, or "
                "score choices alone with .but(response=pcutils.models.CHOICE)."
            )
    chosen = [resolve(model, timed) for model in listed]
    names = [model.name for model in chosen]
    chosen = [m.but(m.full_name) if names.count(m.name) > 1 else m for m in chosen]
    if not chosen or len({model.name for model in chosen}) < len(chosen):
        raise ValueError(f"Give one model or more, each with its own name, not {names}.")
    return chosen
