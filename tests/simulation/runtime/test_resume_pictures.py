"""A run begun when image files reached models unchanged goes on only if those were the right pixels."""

import numpy as np
import pytest
from PIL import Image

from domains import InputError, Picture, TableDomain
from tests.learners import Reader, quick, small_study


@pytest.fixture
def extend(tmp_path, monkeypatch):
    """Run one generation on the files as they are, then a second, and return the second's agent."""

    def run(pixels):
        for shade in range(4):
            Image.fromarray(pixels + shade).save(tmp_path / f"{shade}.png")
        (tmp_path / "table.csv").write_text("x,file\n" + "".join(f"{i},{i}.png\n" for i in range(4)))

        def launch(generations):
            domain = TableDomain(tmp_path / "table.csv", id="x", image="file", coordinates=["x"], sigma=1)
            agent, chains = Reader(), {"vocabulary_sizes": [2], "replicates": 1, "generations": generations}
            quick(small_study({"a": agent}, domain, **chains), tmp_path / "out")
            return agent

        with monkeypatch.context() as patch:
            patch.setattr(Picture, "ready_for_models", lambda picture, _: picture)
            launch(1)
        return launch(2)

    return run


def test_a_run_on_large_pictures_goes_on_with_the_pictures_that_it_began_with(extend):
    prompts = extend(np.zeros((2, 1500), np.uint8)).sent.values()
    sizes = {picture.image().size for prompt in prompts for message in prompt for picture in message.pictures}
    assert sizes == {(1500, 2)}


def test_a_run_that_saw_sixteen_bit_grey_as_white_is_refused(extend):
    with pytest.raises(InputError, match=r"stimuli\.shown"):
        extend(np.full((2, 2), 20_000, np.uint16))
