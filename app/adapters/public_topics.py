"""The way onto the public topics. An import contract keeps it for the enrich stage."""

from app.adapters.topics import Topics


class PublicTopics(Topics):
    is_public = True
