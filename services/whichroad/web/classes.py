"""The routes that set a vehicle's class while it is live."""

from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict, Field

from whichroad.archive.rulebook import Rulebook
from whichroad.messages.observations import check_vehicle
from whichroad.results.fleet import class_named
from whichroad.web.schemas import Answer


class Class(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: Literal["car", "truck", "bus"] = Field(alias="class")


class Classed(Answer):
    vehicle: str
    name: str = Field(serialization_alias="class", description="The class now in force.")


def add_routes(router: APIRouter, rulebook: Rulebook) -> None:
    @router.put("/classes")
    @router.put("/classes/{vehicle:path}")
    def set_class(vehicle: str, wanted: Class) -> Classed:
        """Set a vehicle's class, over the fleet file's. All its stored tolls and events are revised."""
        in_force = rulebook.set_class(check_vehicle(vehicle), class_named(wanted.name))
        return Classed(vehicle=vehicle, name=in_force.name.lower())

    @router.delete("/classes")
    @router.delete("/classes/{vehicle:path}")
    def clear_class(vehicle: str) -> Classed:
        """Give a vehicle the fleet file's class again, or else the default."""
        return Classed(vehicle=vehicle, name=rulebook.set_class(check_vehicle(vehicle), None).name.lower())
