"""The `model` commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from whichroad.cli.gathering import gathers
from whichroad.cli.options import DEFAULT_REDIS, DEFAULT_TOPIC_PREFIX, Redis, TopicPrefix
from whichroad.errors import InputError

if TYPE_CHECKING:
    from whichroad.models.cache import ModelCache

app = typer.Typer(no_args_is_help=True, help="Roll the services' model forward or back, with no restart.")


def _cache(redis: Redis = DEFAULT_REDIS, topic_prefix: TopicPrefix = DEFAULT_TOPIC_PREFIX) -> "ModelCache":
    from whichroad.models.cache import ModelCache

    return ModelCache(redis, topic_prefix)


uses_cache = gathers("models", _cache)


@app.command()
@uses_cache
def publish(
    models: "ModelCache",
    model: Annotated[str, typer.Argument(metavar="M", help="A shipped model's name, or a file.")],
    activate: Annotated[bool, typer.Option("--activate", help="Also put it in force.")] = False,
) -> None:
    """Put a model in the cache, and print its id."""
    from whichroad.models.files import open_model, require_scenes

    opened = open_model(model)
    require_scenes(opened)
    models.publish(opened, Path(model).name)
    if activate:
        models.activate(opened)
    typer.echo(opened.id)


@app.command()
@uses_cache
def activate(
    models: "ModelCache", model: Annotated[str, typer.Argument(help="A published model's id or name.")]
) -> None:
    """Put a model in force for its codebook, and for frames. Other codebooks keep theirs."""
    from whichroad.models.files import SHIPPED, open_model

    found = [model_id for model_id, name in models.published().items() if model in (model_id, name)]
    if len(found) > 1 and model in SHIPPED:  # Redis still holds what an earlier release shipped by this name
        found = [it for it in found if it == open_model(model).id]
    if len(found) != 1:
        fault = f"{len(found)} models have this name" if found else "no such model is published"
        raise InputError(f"{model}: {fault}; give an id from `whichroad model list`")
    models.activate(models.model(found[0]))
    typer.echo(f"Model {found[0]} is in force")


@app.command("list")
@uses_cache
def list_models(models: "ModelCache") -> None:
    """Show the published models, and which are in force."""
    from whichroad.results.markdown import markdown_table

    models.sync()
    rows = []
    for model_id, name in sorted(models.published().items(), key=lambda item: item[1]):
        model = models.model(model_id)
        uses = [
            "descriptors" if key else "frames" for key, it in models.active.items() if it.model == model_id
        ]
        rows.append([model_id, name, model.codebook.id, model.codebook.descriptor, ", ".join(sorted(uses))])
    typer.echo(markdown_table(["model", "name", "codebook", "descriptor", "in force for"], rows))
