"""Each video's state and stored results. No other package knows where in the object store they are."""

from app.adapters.stored import Store
from app.adapters.topics import Topics
from app.catalog.files import Files
from app.catalog.recordings import Recordings
from app.catalog.records import Records
from app.catalog.results import Results
from app.catalog.shared.corrected_names import CorrectedNames
from app.catalog.shared.deliveries import Deliveries
from app.catalog.shared.format import Format
from app.catalog.shared.markers import Markers
from app.catalog.shared.sounds import Sounds
from app.catalog.tracks import Tracks
from app.catalog.view import Views


class Catalog:
    def __init__(self, store: Store, topics: Topics) -> None:
        objects, codec = store.objects, store.codec
        self.format = Format(objects)
        self.markers = Markers(objects)
        self.records = Records(objects, codec, topics, self.format, self.markers)
        self.results = Results(store)
        self.views = Views(self.records, self.results, codec)
        self.files = Files(objects, topics)
        self.recordings = Recordings(store)
        self.tracks = Tracks(store)
        self.sounds = Sounds(objects)
        self.corrected_names = CorrectedNames(objects)
        self.deliveries = Deliveries(store)
