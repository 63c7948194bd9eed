import itertools
import logging
import sys

from techrep.runtime.progress import log, track


def test_a_notebook_shows_progress_whose_estimate_leaves_out_the_first_item(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "ipykernel", sys)
    monkeypatch.setattr(log, "level", logging.NOTSET)
    now = [0.0]
    monkeypatch.setattr("tqdm.std.time", lambda: now[0])

    def work():
        for seconds in itertools.chain([600], itertools.repeat(1)):
            now[0] += seconds
            yield seconds

    assert list(track(itertools.islice(work(), 4), total=4, description="Clustering")) == [600, 1, 1, 1]
    assert "2/4, 00:02 left" in capsys.readouterr().err
    monkeypatch.setattr(log, "level", logging.WARNING)
    list(track(range(4), total=4, description="Clustering"))
    assert not capsys.readouterr().err
