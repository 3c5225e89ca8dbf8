"""A map's stored picture, to its dense codes and lookalikes: the last step of a build."""

from collections.abc import Callable, Iterator

from uav_matcher.config import DENSE_MODEL, RuntimeSettings
from uav_matcher.features.cells import CELL_PX, REACH_CELLS
from uav_matcher.features.dense import DenseHardNet
from uav_matcher.features.sessions import model_path
from uav_matcher.files import read_bytes
from uav_matcher.maps.format import (
    CODE_LAYERS,
    DENSE_NETWORK,
    LOOKALIKES,
    MODEL,
    encode_codes,
    encode_lookalikes,
)
from uav_matcher.maps.grid import Tile, Window
from uav_matcher.maps.lookalikes import find_lookalikes
from uav_matcher.maps.reader import MapLayers


class Indexer:
    """`model` is the keypoints' network, and `dense_model` is as the setting of that name."""

    def __init__(self, model: bytes, dense_model: str, runtime: RuntimeSettings) -> None:
        path = model_path(dense_model or DENSE_MODEL)
        self._models = {MODEL: model, DENSE_NETWORK: read_bytes(path)}
        self._network = DenseHardNet(self._models[DENSE_NETWORK], str(path), runtime)

    def blobs(self, stored: Callable[[], MapLayers]) -> Iterator[tuple[str, Tile, bytes]]:
        """Each layer, tile and data. `stored` opens what there is so far, these blobs included."""
        yield from ((layer, (0, 0), model) for layer, model in self._models.items())
        layers, inside = stored(), slice(REACH_CELLS, -REACH_CELLS)
        for level, layer in enumerate(CODE_LAYERS):
            pixel_m = layers.header.pixel_m * 2**level
            for tile in sorted({(column >> level, row >> level) for column, row in layers.tiles}):
                picture = layers.picture(Window.of_tile(tile, pixel_m, REACH_CELLS * CELL_PX))
                yield layer, tile, encode_codes(self._network(picture)[inside, inside])
        layers = stored()
        for tile in layers.tiles:
            yield LOOKALIKES, tile, encode_lookalikes(find_lookalikes(layers, tile))
