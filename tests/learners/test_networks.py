"""PyTorch networks as the model: risks, training, seeds and devices."""

import gzip
import subprocess
import sys

import numpy as np
import pytest
from sklearn.datasets import load_digits

import pbnstats as pb
from pbnstats._optimize.losses import LOSSES
from pbnstats._utils.options import seed
from pbnstats.estimators import PNClassifier

from ..helpers import FORMULA, METHODS, close, family, fit, note_text, simulate, warning_codes

torch = pytest.importorskip("torch")
risks = pytest.importorskip("pbnstats.nn")
pytestmark = pytest.mark.usefixtures("seeded_torch")
SMALL = pb.Training(hidden=[16], epochs=25, learning_rate=0.01)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_trains_a_network(method):
    train, rows, test = family(method)
    res = train(rows, model="mlp", training=SMALL)
    assert (res.predict(test, "class") == test["label"]).mean() > 0.75
    close(res.predict(test[:1]), res.predict(test)[:1], atol=1e-5)
    assert "MLP 2-16-1" in str(res.summary())
    assert "at epoch" in str(res.summary())
    assert res.glance().notna().all(axis=None)
    assert res.plot_history().get_xlabel() == "Epoch"
    with pytest.raises(ValueError, match="no coefficients"):
        res.conf_int()
    of_coefficients = {"params", "draws", "bse", "tvalues", "pvalues"}
    for name, member in vars(pb.Results).items():
        if name in of_coefficients:
            with pytest.raises(ValueError, match="no coefficients"):
                getattr(res, name)
        elif isinstance(member, property):
            getattr(res, name)


@pytest.mark.parametrize("method", METHODS)
def test_a_linear_module_finds_the_linear_fit(method):
    train, rows, _ = family(method)
    options = {"pbn": {"k": 1, "calibrate": False}, "pubn": {"tau": 0.7}}.get(method, {})
    options |= {"loss": "logistic", "alpha": 0}
    training = pb.Training(epochs=400, batch_size=10_000, learning_rate=0.05, patience=None)
    module = train(rows, model=torch.nn.Linear(2, 1), training=training, **options).module
    found = [module.bias.item(), *module.weight[0].tolist()]
    close(found, train(rows, **options).params, atol=0.02)


@pytest.mark.parametrize("loss", LOSSES)
def test_torch_risks_are_the_numpy_ones(loss):
    rng = np.random.default_rng(0)
    g, s, y = rng.normal(0, 2, 60), rng.uniform(0.1, 1, 60), np.repeat([1, -1, 0], 20)
    p, b, u = ((y == value) / 20 for value in (1, -1, 0))
    rest, low = (b + u) / 2, s <= np.sort(s[40:])[5]
    unseen = u * low * (1 - s) + (0.3 * p + 0.1 * b) * ~low * (1 - s) / s
    cases = [
        (risks.pn_risk, [y == 1], {"prior": 0.3}, 0.3 * p, 0.7 * rest),
        (risks.upu_risk, [y == 1], {"prior": 0.3}, 0.3 * p, rest - 0.3 * p),
        (
            risks.nnpu_risk,
            [y == 1],
            {"prior": 0.3, "sampling": "single"},
            0.3 * p,
            1 / 60 - 0.3 * p,
        ),
        (risks.pconf_risk, [s], {"k": 2}, np.full(60, 1 / 60), (s**-2 - 1) / 60),
        (
            risks.pbn_risk,
            [y == 1, s],
            {"prior": 0.3, "rho": 0.1},
            0.3 * p,
            0.1 * rest + (1 / s - 1) * (0.3 * p + 0.1 * rest),
        ),
        (
            risks.pubn_risk,
            [y, s],
            {"prior": 0.3, "rho": 0.1, "tau": 0.5},
            0.3 * p,
            0.1 * b + unseen,
        ),
    ]
    for function, arguments, options, w_pos, w_neg in cases:
        score = torch.tensor(g[:, None], requires_grad=True)
        risk = function(score, *map(torch.tensor, arguments), loss=loss, **options)
        risk.backward()
        value, slope, _ = LOSSES[loss].weighted(g, w_pos, w_neg)
        close(risk.item(), value.sum(), atol=1e-10)
        close(score.grad[:, 0], slope, atol=1e-10)


def test_under_the_floor_the_step_is_kiryos():
    score = torch.tensor([2.0, -2.0], requires_grad=True)
    risk = risks.nnpu_risk(score, [1, 0], prior=0.5, beta=0.1, gamma=0.5)
    risk.backward()
    low = 1 / (1 + np.exp(2))
    close(risk.item(), 0.5 * low - 0.1)
    close(score.grad, -0.5 * low * (1 - low) * np.array([-0.5, 1]))
    with pytest.raises(ValueError, match="must hold the labels"):
        risks.nnpu_risk(score, [0, 0], prior=0.5)


def write_idx(path, values):
    header = bytes([0, 0, 8, values.ndim]) + np.array(values.shape, ">u4").tobytes()
    content = header + values.astype(np.uint8).tobytes()
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)


@pytest.fixture
def digits(tmp_path):
    """scikit-learn's 8 by 8 digits, as a folder in the format of MNIST."""
    found, order = load_digits(), np.random.default_rng(0).permutation(1797)
    for prefix, rows, suffix in ("train", order[:1300], ""), ("t10k", order[1300:], ".gz"):
        write_idx(tmp_path / f"{prefix}-images-idx3-ubyte{suffix}", 15 * found.images[rows])
        write_idx(tmp_path / f"{prefix}-labels-idx1-ubyte{suffix}", found.target[rows])
    return tmp_path


def test_idx_files(digits):
    images, labels = pb.datasets.load_mnist(digits, "test")
    rows = np.random.default_rng(0).permutation(1797)[1300:]
    close(images, load_digits().images[rows] * 15 / 255)
    close(labels, load_digits().target[rows])
    unpacked = digits / "t10k-labels-idx1-ubyte.gz"
    unpacked.write_bytes(gzip.decompress(unpacked.read_bytes()))
    close(pb.datasets.load_mnist(digits, "test")[1], labels)
    for part, file in ("train", "train-images-idx3-ubyte"), ("test", "t10k-images-idx3-ubyte.gz"):
        (digits / file).write_bytes((digits / file).read_bytes()[:-9])
        with pytest.raises(ValueError, match="cut short"):
            pb.datasets.load_mnist(digits, part)
    with pytest.raises(FileNotFoundError, match="train-images"):
        pb.datasets.load_mnist(digits / "elsewhere")


@pytest.mark.slow
def test_upu_overfits_and_nnpu_does_not(digits):
    (images, labels), test = (pb.datasets.load_mnist(digits, part) for part in ("train", "test"))
    x = np.concatenate([images[labels % 2 == 0][:100], images])
    training = pb.Training(
        epochs=60, patience=None, hidden=[100, 100], test=(test[0], test[1] % 2 == 0)
    )
    given = x, np.arange(len(x)) < 100
    options = {"prior": 0.5, "model": "mlp", "loss": "sigmoid", "training": training}
    with pytest.warns(pb.FitWarning) as caught:
        res = pb.upu(*given, **options)
    assert warning_codes(caught, res) == {"negative-risk"}
    assert "is negative" in note_text(res, "negative-risk")
    upu = res.history
    nnpu = pb.nnpu(*given, **options).history
    assert upu["train_risk"].min() < -0.1
    assert upu["test_error"].iloc[-1] > upu["test_error"].min() + 0.1
    assert nnpu["train_risk"].min() >= 0
    assert nnpu["test_error"].iloc[-1] < upu["test_error"].iloc[-1] - 0.1


def test_own_module_on_tensors_is_seeded_and_left_alone(digits):
    images, labels = pb.datasets.load_mnist(digits)
    x, y = torch.tensor(images[:, None], requires_grad=True), torch.tensor(labels == 0)
    layers = torch.nn.Conv2d(1, 4, 3), torch.nn.Dropout(0.1), torch.nn.Flatten()
    module = torch.nn.Sequential(*layers, torch.nn.Linear(144, 1))
    before, state = module[0].weight.clone(), torch.get_rng_state()
    options = {"model": module, "training": SMALL, "solver": "sgd", "device": "cpu"}
    res = pb.pn(x, y, **options)
    assert (res.predict(x, "class") == y.numpy()).mean() > 0.97
    assert res.predict(x).equals(pb.pn(x, y, **options).predict(x))
    close(res.module(x).detach()[:, 0], res.predict(x, "linear"), atol=1e-4)
    assert torch.equal(module[0].weight, before)
    assert torch.equal(torch.get_rng_state(), state)


def test_early_stopping_keeps_the_best_epoch(capsys):
    rows, test = simulate(0, 100, 100, columns=20), simulate(1, 200, 200, columns=20)
    training = pb.Training(hidden=[64], patience=4, learning_rate=0.01, test=test)
    res = pb.pn("label ~ .", rows, model="mlp", training=training, progress=True)
    best = res.history["held_out_risk"].idxmin()
    assert res.converged
    assert len(res.history) == best + 4
    close(res.history["test_error"][best], (res.predict(test, "class") != test["label"]).mean())
    assert "Epochs" in capsys.readouterr().err


def test_an_untrained_module_that_misses_the_positives_is_told_to_train(data):
    module = torch.nn.Linear(2, 1)
    torch.nn.init.constant_(module.weight, 0.1)
    torch.nn.init.constant_(module.bias, -0.6)
    res = fit(data, model=module, training=pb.Training(epochs=2))
    assert "train for longer" in note_text(res, "finds-few")
    assert note_text(res, "finds-few") in res.summary().notes
    assert fit(data, model=module, training=pb.Training(learning_rate=0.1)).fnr < 0.5


def test_a_pbn_network_is_tuned_and_calibrated(data):
    held = simulate(3, 200, 0)
    res = fit(data, model="mlp", training=SMALL, validation=held, phi=0.1, k=[0.5, 2], alpha="cv")
    assert (res.predict(held, "class") == 0).mean() == res.fnr == 0.1
    assert len(res.k_profile) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "mpl"}, "Did you mean 'mlp'"),
        ({"model": "mlp", "device": "gpu"}, "device='gpu'"),
        ({"model": "mlp", "solver": "lbfgs"}, "solver for a network"),
        ({"model": "mlp", "groups": "g"}, "groups applies only"),
        ({"device": "cpu"}, "only to a network"),
        ({"model": torch.nn.Linear(2, 2)}, "one score per row"),
        ({"model": torch.nn.Linear(2, 1).requires_grad_(False)}, "not frozen"),
        ({"model": torch.nn.Linear(3, 1)}, r"shape \(2,\)"),
        (
            {
                "model": "mlp",
                "solver": "sgd",
                "loss": "squared",
                "training": pb.Training(learning_rate=1e9),
            },
            "diverged",
        ),
    ],
)
def test_bad_networks(data, options, message):
    with pytest.raises(ValueError, match=message):
        pb.pn(FORMULA, data, **options)


def test_lazy_layers_train_as_the_layers_that_they_become(data):
    nn, options = torch.nn, {"training": SMALL, "rng": 3}
    lazy = nn.Sequential(nn.LazyLinear(4), nn.LazyBatchNorm1d(), nn.ReLU(), nn.LazyLinear(1))
    res = pb.pn(FORMULA, data, model=lazy, **options)
    torch.manual_seed(seed(3))
    sized = nn.Sequential(nn.Linear(2, 4), nn.BatchNorm1d(4), nn.ReLU(), nn.Linear(4, 1))
    close(res.predict(), pb.pn(FORMULA, data, model=sized, **options).predict())
    assert "25 parameters" in str(res.summary())
    assert lazy[0].has_uninitialized_params()


def test_an_infinite_buffer_stays_as_it_is(data):
    class Floored(torch.nn.Linear):
        def forward(self, x):
            return super().forward(x).maximum(self.floor)

    module, plain = Floored(2, 1), torch.nn.Linear(2, 1)
    plain.load_state_dict(module.state_dict())
    module.register_buffer("floor", torch.tensor(-np.inf))
    found, expected = (pb.pn(FORMULA, data, model=m, training=SMALL) for m in (module, plain))
    close(found.predict(), expected.predict())


@pytest.mark.parametrize("name", ["weights", "offset", "groups", "sigma"])
def test_a_tensor_with_a_gradient_gives_a_value_per_row(data, name):
    values = (49 + np.arange(len(data)) % 16) / (64 if name in ("offset", "sigma") else 1)
    tensor = torch.tensor(values, dtype=torch.bfloat16, requires_grad=True) * 1
    close(fit(data, **{name: tensor}).params, fit(data, **{name: values}).params)
    if name == "weights":
        model = PNClassifier().fit(data[["x1", "x2"]], data["label"], tensor)
        close(model.results_.params, pb.pn(FORMULA, data, weights=values).params)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_a_network_trains_where_gradients_are_off(data, mode):
    for model in "mlp", torch.nn.Sequential(torch.nn.BatchNorm1d(2), torch.nn.Linear(2, 1)):
        with mode():
            res = pb.pn(FORMULA, data, model=model, training=SMALL)
            assert not torch.is_grad_enabled()
        close(res.predict(), pb.pn(FORMULA, data, model=model, training=SMALL).predict())


def test_scores_leave_the_device_before_they_become_doubles(data):
    """Apple's MPS has no doubles."""
    calls = []

    class Recording(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            calls.append(function.__name__)
            return function(*args, **(kwargs or {}))

    res = pb.pn(data[["x1", "x2"]], data["label"], model="mlp", training=SMALL)
    with Recording():
        res.predict(torch.ones(3, 2))
    assert [name for name in calls if name in ("cpu", "double")] == ["cpu", "double"] * 2


def test_a_fit_on_the_cpu_reseeds_no_gpu(data, monkeypatch):
    seeds = []
    monkeypatch.setattr(torch.cuda, "manual_seed_all", seeds.append)
    pb.pn(FORMULA, data, model="mlp", training=SMALL, device="cpu")
    torch.manual_seed(7)  # which does
    assert seeds == [7]


def test_only_the_stream_of_the_device_in_use_is_seeded_and_it_is_put_back(monkeypatch):
    from pbnstats._learners.neural.models import seeded

    first, second = torch.device("cuda:0"), torch.device("cuda:1")
    states = {first: "first", second: "second"}
    generator = torch.Generator()
    monkeypatch.setattr(torch, "Generator", lambda device: generator)
    monkeypatch.setattr(torch.cuda, "get_rng_state", states.get)
    monkeypatch.setattr(torch.cuda, "set_rng_state", lambda new, on: states.update({on: new}))
    with seeded(second, 5):
        assert states[first] == "first"
        assert torch.equal(states[second], torch.get_rng_state())
        assert torch.initial_seed() == 5
    assert states == {first: "first", second: "second"}


def test_without_torch_the_rest_works():
    script = """
import sys
class Absent:
    def find_spec(self, name, *rest):
        if name == "torch":
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Absent())
import pbnstats as pb
rows = pb.datasets.make_pu()
print(pb.nnpu("label ~ .", rows, prior=0.4).converged)
pb.nnpu("label ~ .", rows, prior=0.4, model="mlp")
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.stdout == "True\n"
    assert "pip install torch" in run.stderr.splitlines()[-1]
