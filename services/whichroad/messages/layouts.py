"""The stored order and type of every table's cells. docs/formats.md repeats them for other languages.

What a release has written never changes. A new column goes into a new version of its layout.
"""

from whichroad.messages.observations import Observations
from whichroad.messages.routes import Answers, Fixes, Points, SetAside, Spans, Stretches
from whichroad.messages.rows import Layout

OBSERVATION = Layout(
    Observations,
    v1="vehicle:text kind:uint8 time_ms:int64 received_ms:int64 lat:float64 lon:float64 "
    "speed_mps:float32 heading_deg:float32 accuracy_m:float32 view:uint8 payload:bytes "
    "codebook:text model:text scores:(8,)int16",
)
ANSWER = Layout(
    Answers,
    v1="status:uint8 way_id:int64 name:text road_class:uint8 p_motorway:float32 road_lat:float64 "
    "road_lon:float64 camera:uint8 rolled_over:bool",
)
SPAN = Layout(
    Spans,
    v1="vehicle:text trip:int64 revision:int64 received_ms:int64 start_ms:int64 end_ms:int64 "
    "final:bool camera:uint8 map:text model:text fix_count:int64 stretch_count:int64",
)
FIX = Layout(
    Fixes,
    v1="time_ms:int64 lat:float64 lon:float64 status:uint8 way_id:int64 provisional_way_id:int64 "
    "road_class:uint8 p_motorway:float32 scene:uint8 road_lat:float64 road_lon:float64",
    v2="speed_mps:float32 remaining_m:float32",
)
STRETCH = Layout(
    Stretches,
    v1="start_ms:int64 end_ms:int64 continues:bool way_id:int64 name:text road_class:uint8 toll:bool "
    "tunnel:bool speed_limit_kmh:uint8 length_m:float32 p_motorway:float32 evidence:uint8 "
    "point_count:int64 rival_point_count:int64",
    v2="confidence:float32 direction:uint8 ref:text limit_source:uint8 closed_to:uint8 truck_toll:uint8 "
    "truck_limit_kmh:uint8 truck_limit_source:uint8 bus_toll:uint8 bus_limit_kmh:uint8 "
    "bus_limit_source:uint8 toll_point:int64 toll_point_name:text",
)
POINT = Layout(Points, v1="lat:float64 lon:float64")
SET_ASIDE = Layout(SetAside, v1="vehicle:text time_ms:int64 lat:float64 lon:float64 status:uint8")

# A `routes` record and a span in the archive have the version of their newest part.
ROUTES_VERSION = max(it.version for it in (OBSERVATION, ANSWER, SPAN, FIX, STRETCH, POINT, SET_ASIDE))
