"""How `pytest -n` divides the tests among its workers."""

from xdist.scheduler import LoadFileScheduling


class FileScheduling(LoadFileScheduling):
    """Gives each file to one worker, so that a module's fixtures are computed once.

    All the files that start a Ray cluster go to the same worker. Several clusters at once would
    starve each other into timeouts.
    """

    def __init__(self, config, log):
        # Keep the order of collection, in which the clusters' long tests come first.
        config.option.loadscopereorder = False
        super().__init__(config, log)

    def _split_scope(self, nodeid):
        file = super()._split_scope(nodeid)
        return "cluster" if file.startswith("tests/python/cluster/") else file
