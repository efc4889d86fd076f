import numpy as np
import pytest
from PIL import Image
from toys import DARK, disc, paint, write_slide


@pytest.fixture(scope="session")
def manifest(tmp_path_factory):
    """Six patients whose dark, speckled discs are tumour."""
    folder = tmp_path_factory.mktemp("cohort")
    random = np.random.default_rng(0)
    rows = ["slide,annotation,patient,diagnosis"]
    for number in range(6):
        pixels = paint(512, 512, [disc(*random.uniform(180, 330, 2), 150)])
        tumour = (pixels == DARK).all(axis=2)
        speckle = random.normal(0, 25, (512, 512, 1)) * tumour[..., None]
        write_slide(folder / f"{number}.tif", np.clip(pixels + speckle, 0, 255).astype(np.uint8))
        Image.fromarray(tumour).save(folder / f"{number}.mask.png")
        rows.append(f"{number}.tif,{number}.mask.png,p{number},{'ab'[number % 2]}")
    (folder / "cohort.csv").write_text("\n".join(rows))
    return folder / "cohort.csv"
