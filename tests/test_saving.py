import io
import pickle

import joblib
import pytest
from numpy.testing import assert_allclose

import fastreg
from fastreg import _saving
from saved_models import FIXTURES, fit_all, use

MODELS = fit_all()


def test_every_public_class_has_a_saved_model():
    assert {name for name in fastreg.__all__ if isinstance(getattr(fastreg, name), type)} <= MODELS.keys()


@pytest.mark.parametrize("version", range(1, _saving.FORMAT + 1))
@pytest.mark.parametrize("name", MODELS)
def test_every_format_opens_whole(version, name):
    saved, answers = pickle.loads((FIXTURES / f"format_{version}.pickle").read_bytes())[name]
    model = pickle.loads(saved)
    assert vars(model).keys() == vars(MODELS[name]).keys()
    assert_allclose(use(name, model), answers, atol=1e-9)


@pytest.mark.parametrize("name", MODELS)
def test_a_pickle_names_only_public_classes_and_numpy(name):
    class Strict(pickle.Unpickler):
        def find_class(self, module, name):
            assert module.startswith("numpy") or name in fastreg.__all__ or module == "fastreg.augment"
            return super().find_class(module, name)

    assert type(Strict(io.BytesIO(pickle.dumps(MODELS[name]))).load()) is type(MODELS[name])


@pytest.mark.parametrize("name", MODELS)
def test_joblib_with_read_only_memory_maps(name, tmp_path):
    joblib.dump(MODELS[name], path := tmp_path / "model.joblib")
    assert_allclose(use(name, joblib.load(path, mmap_mode="r")), use(name, joblib.load(path)))


@pytest.mark.parametrize("name", MODELS)
def test_a_newer_format_is_refused(name, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(_saving, "FORMAT", 99)
        saved = pickle.dumps(MODELS[name])
    with pytest.raises(ValueError, match=r"saved in format 99.* Upgrade fastreg"):
        pickle.loads(saved)
