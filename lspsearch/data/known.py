"""The label tables of public datasets."""

from lspsearch.data.tables import Entry, Table, colour

CITYSCAPES = {
    **{7: "road", 8: "sidewalk", 11: "building", 12: "wall", 13: "fence", 17: "pole", 19: "traffic light"},
    **{20: "traffic sign", 21: "vegetation", 22: "terrain", 23: "sky", 24: "person", 25: "rider", 26: "car"},
    **{27: "truck", 28: "bus", 31: "train", 32: "motorcycle", 33: "bicycle"},
}
VOC = (
    "background aeroplane bicycle bird boat bottle bus car cat chair cow diningtable dog horse motorbike person "
    "pottedplant sheep sofa train tvmonitor"
).split()
SUNRGBD = (
    "wall floor cabinet bed chair sofa table door window bookshelf picture counter blinds desk shelves curtain "
    "dresser pillow mirror floor_mat clothes ceiling books fridge tv paper towel shower_curtain box whiteboard "
    "person night_stand toilet sink lamp bathtub bag"
).split()

# In SegNet's order, each with the colour of its namesake among the original 32 classes.
CAMVID = {
    "Sky": (128, 128, 128),
    "Building": (128, 0, 0),
    "Pole": (192, 192, 128),
    "Road": (128, 64, 128),
    "Pavement": (0, 0, 192),
    "Tree": (128, 128, 0),
    "SignSymbol": (192, 128, 128),
    "Fence": (64, 64, 128),
    "Car": (64, 0, 128),
    "Pedestrian": (64, 64, 0),
    "Bicyclist": (0, 128, 192),
}
# The other 20: colour, the class in MathWorks' grouping, and whether SegNet's masks have it there too. Where the
# frames that were compared hold none of a class, SegNet is taken to agree. The strict grouping ignores them all.
CAMVID_OTHERS = {
    "Animal": ((64, 128, 64), "Pedestrian", True),
    "Archway": ((192, 0, 128), "Building", False),
    "Bridge": ((0, 128, 64), "Building", True),
    "CartLuggagePram": ((64, 0, 192), "Pedestrian", False),
    "Child": ((192, 128, 64), "Pedestrian", False),
    "LaneMkgsDriv": ((128, 0, 192), "Road", True),
    "LaneMkgsNonDriv": ((192, 0, 64), "Road", True),
    "Misc_Text": ((128, 128, 64), "SignSymbol", True),
    "MotorcycleScooter": ((192, 0, 192), "Bicyclist", True),
    "OtherMoving": ((128, 64, 64), "Car", False),
    "ParkingBlock": ((64, 192, 128), "Pavement", True),
    "RoadShoulder": ((128, 128, 192), "Pavement", True),
    "SUVPickupTruck": ((64, 128, 192), "Car", True),
    "TrafficCone": ((0, 0, 64), "Pole", True),
    "TrafficLight": ((0, 64, 64), "SignSymbol", True),
    "Train": ((192, 64, 128), "Car", True),
    "Truck_Bus": ((192, 128, 192), "Car", True),
    "Tunnel": ((64, 0, 64), "Building", True),
    "VegetationMisc": ((192, 192, 0), "Tree", True),
    "Wall": ((64, 192, 0), "Building", True),
}


def cityscapes(train_ids: bool) -> Table:
    if train_ids:
        return numbered("Cityscapes' trainIds", list(CITYSCAPES.values()), first=0)
    void = Entry("void", [value for value in range(34) if value not in CITYSCAPES], ignored=True)
    return Table("Cityscapes' labelIds", [*(Entry(name, [value]) for value, name in CITYSCAPES.items()), void], True)


def camvid(grouping: str) -> Table:
    entries = [Entry(name, [value, colour(*rgb)]) for value, (name, rgb) in enumerate(CAMVID.items())]
    for rgb, target, in_segnet in CAMVID_OTHERS.values():
        kept = grouping == "mathworks" or (grouping == "segnet" and in_segnet)
        entries.append(Entry(target if kept else "Void", [colour(*rgb)], ignored=not kept))
    return Table("CamVid's 11 classes", [*entries, Entry("Void", [11, 255, colour(0, 0, 0)], ignored=True)], True)


def voc(origin: str, names: list[str]) -> Table:
    """Names in the order of their values, in the colours that Pascal VOC and labelme draw them in."""
    entries = [Entry(name, [value, voc_colour(value)]) for value, name in enumerate(names[:255])]
    return Table(origin, [*entries, Entry("void", [255, voc_colour(255)], ignored=True)], True)


def numbered(origin: str, names: list[str], first: int) -> Table:
    """Counted from 1 with 0 unlabelled, or from 0 with 255 unlabelled."""
    entries = [Entry(name, [value]) for value, name in enumerate(names, first)]
    return Table(origin, [*entries, Entry("unlabelled", [0 if first else 255], ignored=True)], True)


def voc_colour(value: int) -> int:
    """The value's bits are dealt out to red, green and blue in turn, from their highest bit down."""
    return colour(
        *(sum((value >> (3 * turn + channel) & 1) << (7 - turn) for turn in range(3)) for channel in range(3))
    )
