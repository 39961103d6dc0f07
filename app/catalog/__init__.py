"""Each video's state and stored results. No other package knows where in the object store they are."""

from app.adapters.codec import Codec
from app.adapters.objects import Objects
from app.adapters.topics import Topics
from app.catalog.bookmarks import Bookmarks
from app.catalog.corrected_names import CorrectedNames
from app.catalog.deliveries import Deliveries
from app.catalog.files import Files
from app.catalog.format import Format
from app.catalog.markers import Markers
from app.catalog.recordings import Recordings
from app.catalog.records import Records
from app.catalog.results import Results
from app.catalog.sounds import Sounds
from app.catalog.tracks import Tracks
from app.catalog.view import Views


class Catalog:
    def __init__(self, objects: Objects, codec: Codec, topics: Topics) -> None:
        self.format = Format(objects)
        self.markers = Markers(objects)
        self.records = Records(objects, codec, topics, self.format, self.markers)
        self.results = Results(objects, codec)
        self.views = Views(self.records, self.results, codec)
        self.files = Files(objects, topics)
        self.recordings = Recordings(objects, codec)
        self.tracks = Tracks(objects, codec)
        self.sounds = Sounds(objects)
        self.corrected_names = CorrectedNames(objects)
        self.deliveries = Deliveries(objects, codec)
        self.bookmarks = Bookmarks(objects, codec)
