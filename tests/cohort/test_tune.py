import numpy as np
import pytest
from toys import HALFWAY, darkness_model, paint, write_slide

from napari_waveseg.cli import main
from napari_waveseg.cohort.case import Case
from napari_waveseg.cohort.tune import sample_patients, tune, with_default
from napari_waveseg.measure.samples import Samples
from napari_waveseg.models.model import load_model


def patient(tumour_value, other_value):
    values = np.array([[tumour_value] * 4, [other_value] * 4], np.uint8)
    return Samples(values, np.array([1.0, 0]), np.array([0, 3.0]))


def test_a_gain_that_holds_for_everyone_survives_cross_validation():
    result = tune([patient(100, 20)] * 2, HALFWAY)
    assert (result.before, result.on_fitted_data, result.cross_validated, result.folds) == (0, 1, 1, 2)
    assert "a gain of +1.000" in str(result)


def test_each_patient_is_scored_with_settings_fitted_to_the_others():
    result = tune([patient(100, 20), patient(250, 200)], HALFWAY)
    # Each one's threshold fails on the other: one hit, three overcalled, one missed.
    assert result.cross_validated == pytest.approx(2 / 6)
    assert result.on_fitted_data == pytest.approx(2 / 3)


def test_one_patient_cannot_be_cross_validated():
    assert "cannot be cross-validated" in str(tune([patient(100, 20)], HALFWAY))


def test_a_patients_images_are_pooled(tmp_path):
    slide = write_slide(tmp_path / "s.tif", paint(256, 256))
    cases = [Case(slide, "all", "ann"), Case(slide, "none", "ann"), Case(slide, "none", "bob")]
    found = [samples.score(HALFWAY) for samples in sample_patients(cases, darkness_model(), "cpu")]
    assert [(s.missed, s.clear) for s in found] == [
        pytest.approx((0.128**2,) * 2),
        pytest.approx((0, 0.128**2)),
    ]


@pytest.mark.parametrize(
    ("values", "kept"),
    [([(100, 20), (100, 20)], False), ([(140, 20), (250, 120), (135, 20), (250, 10)], True)],
)
def test_settings_that_gain_nothing_on_other_patients_are_not_written(tmp_path, monkeypatch, values, kept):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        "napari_waveseg.cohort.tune.sample_patients", lambda *_: [patient(*v) for v in values]
    )
    darkness_model().save("toy")
    write_slide("a.tif", paint(256, 256))
    (tmp_path / "m.csv").write_text("slide,annotation\na.tif,all\n")

    assert main(["tune", "m.csv", "-m", "toy", "-o", "tuned"]) == 0
    assert (load_model("tuned").info == load_model("toy").info) == kept


def test_a_tuned_model_keeps_its_networks(tmp_path):
    model, fusion = darkness_model(), HALFWAY.changed(threshold=0.3)
    with_default(model, fusion, "ours", "cohort.csv").save(tmp_path / "ours.wavemodel")
    tuned = load_model(tmp_path / "ours.wavemodel")
    assert (tuned.name, tuned.info.fusion(), tuned.info.digest) == ("ours", fusion, model.info.digest)
