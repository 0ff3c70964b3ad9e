import json
import subprocess
import sys
import zipfile
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest

import holderjax as hj
from tests.support import TRIANGLE

STORED = Path(__file__).parent / "version1"


@pytest.mark.slow
def test_a_new_process_predicts_the_same_bits(tmp_path, rng):
    points, queries = rng.random((200, 3)), rng.random((50, 3))
    values = np.sin(5 * points[:, :2])
    values[3, 0] = 1000
    model, extension = hj.HolderRegressor().fit(points, values), hj.extend(points, values, 0.5)
    hj.save(tmp_path / "model", model)
    hj.save(tmp_path / "extension.npz", extension)
    np.save(tmp_path / "queries.npy", queries)
    script = """
import numpy as np, holderjax as hj
q, model = np.load("queries.npy"), hj.load("model")
np.save("found.npy", [model.predict(q), *model.predict_interval(q), hj.load("extension.npz")(q)])
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    want = [model.predict(queries), *model.predict_interval(queries), extension(queries)]
    np.testing.assert_array_equal(np.load(tmp_path / "found.npy"), want)


@pytest.mark.quick
def test_names_reports_and_settings_come_back(tmp_path, rng):
    frame, values = pd.DataFrame(rng.random((30, 2)), columns=["höhe", "b"]), rng.random(30)
    learnt = hj.learn.agnostic(frame, values, 2, scale=[1, 2])
    hj.save(tmp_path / "m", learnt)
    loaded = hj.load(tmp_path / "m")
    np.testing.assert_array_equal(loaded(frame[["b", "höhe"]]), learnt(frame))
    assert jax.tree.all(jax.tree.map(np.array_equal, loaded.report, learnt.report))
    model = hj.HolderRegressor("exact", metric="manhattan", scale=[1, 2]).fit(frame, values)
    hj.save(tmp_path / "m", model)
    assert hj.load(tmp_path / "m").get_params() == model.get_params()
    assert list(hj.load(tmp_path / "m").feature_names_in_) == ["höhe", "b"]


@pytest.mark.parametrize("name", ["boosted", "relabelled", "extension"])
@pytest.mark.quick
def test_version_1_still_opens(name):
    want, model = pd.read_csv(STORED / "predictions.csv"), hj.load(STORED / f"{name}.npz")
    predict = getattr(model, "predict", model)
    np.testing.assert_allclose(predict(want[["a", "b"]]), want[name], rtol=0, atol=1e-4)


def test_a_version_1_regressor_is_whole_and_can_be_saved_again(tmp_path):
    queries = pd.read_csv(STORED / "predictions.csv")[["a", "b"]]
    model = hj.load(STORED / "boosted.npz")
    held = model.fitted_[0].held_out
    assert model.held_out_rmse_ == pytest.approx(np.sqrt(np.nanmean(held.errors**2)))
    assert not model.wild_labels_.any()
    lower, upper = model.predict_interval(queries)
    assert ((lower < model.predict(queries)) & (model.predict(queries) < upper)).all()
    hj.save(tmp_path / "m", model)
    np.testing.assert_array_equal(hj.load(tmp_path / "m").predict_interval(queries), [lower, upper])


@pytest.mark.parametrize("name", ["header", "a0"])
@pytest.mark.parametrize("shape", [(10**12, 3), (2**62, 4), (10**7,)])
def test_a_declared_shape_that_the_file_does_not_hold(name, shape, tmp_path):
    hj.save(path := tmp_path / "m.npz", hj.extend(*TRIANGLE))
    arrays = dict(np.load(path))
    del arrays[name]
    np.savez(path, **arrays)
    with zipfile.ZipFile(path, "a") as archive, archive.open(f"{name}.npy", "w") as file:
        declared = {"descr": "<f8", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, declared)
        file.write(bytes(48))
    with pytest.raises(ValueError, match=r"damaged .*declares the shape"):
        hj.load(path)


def test_damaged_foreign_and_newer_files(tmp_path):
    path = tmp_path / "m.npz"
    hj.save(path, hj.extend(*TRIANGLE))
    whole, arrays = path.read_bytes(), dict(np.load(path))
    header = json.loads(bytes(arrays["header"]))
    place = whole.index(TRIANGLE[1].tobytes())

    def with_header(**changes):
        text = np.frombuffer(json.dumps(header | changes).encode(), np.uint8)
        return lambda: np.savez(path, **arrays | {"header": text})

    for spoil, message in (
        (lambda: path.write_bytes(whole[:-30]), "damaged"),
        (lambda: path.write_bytes(whole[:place] + b"\1" + whole[place + 1 :]), "damaged"),
        (lambda: np.savez(path, header=arrays["header"]), "damaged"),
        (with_header(model={"Popen": {"args": "true"}}), "damaged"),
        (lambda: path.write_bytes(b""), "not a holderjax model"),
        (lambda: np.savez(path, weights=np.ones(3)), "not a holderjax model"),
        (lambda: np.savez(path, header=np.ones(3)), "not a holderjax model"),
        (with_header(version=3), "Upgrade holderjax"),
    ):
        spoil()
        with pytest.raises(ValueError, match=message):
            hj.load(path)


def test_what_cannot_be_saved_spares_the_old_file(tmp_path):
    (path := tmp_path / "m.npz").write_text("old")
    for model, message in (
        (hj.extend(*TRIANGLE, metric=lambda a, b: abs(a - b).sum()), "holds no code"),
        (hj.HolderRegressor(), "not fitted"),
        ([1, 2], "Only an Extension"),
    ):
        with pytest.raises(ValueError, match=message):
            hj.save(path, model)
    assert [p.read_text() for p in tmp_path.iterdir()] == ["old"]
