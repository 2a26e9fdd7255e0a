"""The routes that set a vehicle's class while it is live."""

from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict, Field

from whichroad.archive.rulebook import Rulebook
from whichroad.messages.observations import check_vehicle
from whichroad.results.fleet import class_named


class Class(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: Literal["car", "truck", "bus"] = Field(alias="class")


def add_routes(router: APIRouter, rulebook: Rulebook) -> None:
    @router.put("/classes")
    @router.put("/classes/{vehicle:path}")
    def set_class(vehicle: str, wanted: Class) -> dict[str, str]:
        """Set the class, over the fleet file's. All the vehicle's stored tolls and events are revised."""
        in_force = rulebook.set_class(check_vehicle(vehicle), class_named(wanted.name))
        return {"vehicle": vehicle, "class": in_force.name.lower()}

    @router.delete("/classes")
    @router.delete("/classes/{vehicle:path}")
    def clear_class(vehicle: str) -> dict[str, str]:
        """Go back to the fleet file's class, or else to the default."""
        return {"vehicle": vehicle, "class": rulebook.set_class(check_vehicle(vehicle), None).name.lower()}
