"""A spec calls its exact callable, and a stored name resolves only to a user's callable."""

import dataclasses
import functools
import inspect

import gin
import pytest
import tensorflow as tf

import paired
from paired.core.compilation import CompilationCache
from paired.core.component_state import ComponentState
from paired.curricula.scores import LevelScorer
from paired.runs import resolution
from paired.runs.run_directory import RunDirectory
from paired.settings import components, gin_registry, names
from tests.helpers import trainers
from tests.paired.settings.helpers import resolve_new_run


def make_closure(value):
    def compute_score(inputs):
        return tf.fill(inputs.regret.shape, value)

    return compute_score


@dataclasses.dataclass
class ConstantScore:
    value: float

    def __call__(self, inputs):
        return tf.fill(inputs.regret.shape, self.value)


def call_inner(inputs, inner):
    return inner(inputs)


FACTORIES = {
    "closure": make_closure,
    "lambda": lambda value: lambda inputs: tf.fill(inputs.regret.shape, value),
    "instance": ConstantScore,
    "bound method": lambda value: ConstantScore(value).__call__,
    "nested": lambda value: functools.partial(call_inner, inner=make_closure(value)),
}


@pytest.fixture(scope="module")
def batch_result():
    trainer = trainers.create_trainer(debug=True)
    return trainers.run_iterations(trainer, 1)[0].adversary_result


@pytest.mark.parametrize("factory", FACTORIES.values(), ids=FACTORIES)
def test_scores_with_equal_names_have_separate_traces(factory, batch_result):
    cache = CompilationCache()
    scorers = [
        LevelScorer(components.create_component(factory(value)), None, cache, ComponentState())
        for value in (1.0, 2.0)
    ]
    assert [float(scorer.compute_scores(batch_result, None)[0]) for scorer in scorers] == [1.0, 2.0]


@pytest.mark.parametrize("factory", FACTORIES.values(), ids=FACTORIES)
def test_roles_share_a_compilation_config_only_for_the_same_callable(factory):
    def count_compilation_configs(first, second):
        overrides = {"protagonist_network": first, "antagonist_network": second}
        settings = resolve_new_run(overrides).settings
        solvers = settings.protagonist, settings.antagonist
        return len({solver.get_compilation_settings() for solver in solvers})

    network = factory(1.0)
    assert count_compilation_configs(network, network) == 1
    assert count_compilation_configs(network, factory(2.0)) == 2


@pytest.mark.parametrize("factory", FACTORIES.values(), ids=FACTORIES)
def test_script_that_rebuilds_its_callables_resumes(factory, tmp_path):
    def resolve_script():
        overrides = {"adversary_score": factory(1.0), "logged_scores": [factory(2.0)]}
        return resolution.resolve_settings(run, overrides).settings

    run = RunDirectory(tmp_path)
    run.write_settings(resolve_script(), 0)
    settings = resolve_script()
    assert resolution.get_immutable_values(settings) == resolution.get_immutable_values(
        run.read_settings()
    )


def test_positional_arguments_of_a_partial_are_rejected():
    with pytest.raises(paired.UserError, match=r"positional arguments.* by keyword"):
        names.canonicalize_overrides({"buffer_score": functools.partial(call_inner, 2.0)})


def test_callback_partial_arguments_are_not_copied():
    def record_call(calls, result, iteration, by_iteration):
        calls.append(iteration)
        by_iteration[iteration] = result

    calls, by_iteration = [], {}
    overrides = {
        "iteration_callback": functools.partial(record_call, calls, by_iteration=by_iteration)
    }
    resolve_new_run(overrides).settings.iteration_callback("a", 3)
    assert (calls, by_iteration) == ([3], {3: "a"})


def test_stored_name_of_several_registered_closures_is_rejected():
    first = gin.register("first_closure")(make_closure(1.0))
    gin.register("second_closure")(make_closure(2.0))
    with pytest.raises(paired.UserError, match="several registered callables"):
        components.from_json(components.to_json(components.create_component(first)))(None)


def test_stored_name_cannot_select_a_library_configurable():
    """The trainer has loaded TF-Agents, which registers many configurables."""
    targets = gin_registry.get_registered_targets().values()
    assert len(list(gin_registry._REGISTRY.items())) > len(targets) + 20
    assert [target for target in targets if "site-packages" in inspect.getfile(target)] == []


@pytest.mark.parametrize(
    ("name", "arguments"), [("no_colon", {}), (":", {}), (3, {}), ("a:\n", {}), ("a:b", [])]
)
def test_malformed_stored_component_is_rejected(name, arguments):
    with pytest.raises(paired.UserError, match=r"run\.json"):
        components.from_json({"domain": {"part": name, "arguments": arguments}})


def test_component_may_have_an_unresolvable_annotation():
    def compute_score(inputs: Unimported, power: float = 2.0):  # noqa: F821
        return inputs**power

    assert components.create_component(compute_score).arguments == {"power": 2.0}
